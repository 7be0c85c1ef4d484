"""Progress bars, for a person at a terminal or in a notebook, and never for a log or a pipe."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def is_watched() -> bool:
    """Whether what goes to stderr is shown live."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


def progress_bar(
    items: Iterable[Any] | None, label: str, total: int | None, unit: str = "it"
) -> Any:
    """Make a bar that appears after a second, and leaves no trace."""
    return tqdm(
        items, label, total, leave=False, unit=unit, delay=1, mininterval=0.5,
        disable=not is_watched(),
    )  # fmt: skip

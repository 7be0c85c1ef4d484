"""Lines for the person at the terminal."""

import re
import sys
from contextlib import suppress
from typing import Any


def say(kind: str, message: Any) -> None:
    """Print one line on stderr, with any control characters from file names made harmless."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(message))
    with suppress(OSError):  # results are still saved when the terminal or the log has gone
        print(f"actionboe: {kind}: {text}", file=sys.stderr)

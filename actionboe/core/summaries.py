"""Small pieces of text and HTML for describing data to its user."""

import html
from collections.abc import Iterable, Sequence
from typing import Any


def counted(n: int, one: str, many: str | None = None) -> str:
    """Write a count with its noun."""
    return f"{n:,} {one if n == 1 else many or one + 's'}"


def name_some(items: Iterable[object], limit: int = 5, separator: str = ", ") -> str:
    """List the first few items, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return separator.join(names[:limit]) + rest


def html_table(caption: str, rows: Sequence[Sequence[Any]]) -> str:
    """Show a caption above a table whose first row is the header. All text is escaped."""
    lines = (
        "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th"] + ["td"] * (len(rows) - 1), strict=True)
    )
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="tex2jax_ignore"><p>{html.escape(caption)}</p><table>{body}</table></div>'

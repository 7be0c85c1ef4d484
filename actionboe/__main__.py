"""``python -m actionboe``."""

from .cli import console

console()

"""``python -m actionboe``."""

from actionboe.cli.main import console

console()

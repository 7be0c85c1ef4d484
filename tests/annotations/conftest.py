import pytest

from footage import write_blank


@pytest.fixture
def folder(tmp_path):
    """Two videos of 16x16 pixels at 10 frames a second: a.mkv lasts 2 s and b.mkv 3 s."""
    write_blank(tmp_path / "a.mkv", 2)
    write_blank(tmp_path / "b.mkv", 3)
    return tmp_path

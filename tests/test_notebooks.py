import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def has_pictures(notebook):
    return any("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_notebook_runs(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel then draws inline
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)
    assert has_pictures(notebook)


@each_notebook
def test_notebook_reads_well_in_a_repository_browser(path):
    notebook = nbformat.read(path, as_version=4)
    assert has_pictures(notebook)
    assert path.stat().st_size < 2**20
    for output in outputs(notebook):
        assert output.get("name") != "stderr"
        text = output.get("text", "") + output.get("data", {}).get("text/plain", "")
        assert not re.search(r"(?<![\w.])/(home|tmp|Users|work)/", text)

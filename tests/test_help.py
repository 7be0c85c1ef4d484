"""help() is enough to use any public name, and its examples run."""

import doctest
import inspect
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import actionboe as ab
from actionboe.core.docstrings import parameter_entries

ROOT = Path(__file__).parents[1]
MAIN = [
    "BoutDetector", "Composed", "CustomFeatures", "DSTBoE", "DenseFisher", "Harris3D",
    "InterestPoints", "MSPCLGSR", "compare", "detect", "evaluate", "load_annotations",
    "load_dataset", "load_model", "read_video", "results_table", "sweep",
]  # fmt: skip


def is_ours(member):
    return getattr(member, "__module__", "").startswith("actionboe.")


def public():
    """Each public function and class, and each of our own methods of those, once."""
    found = {getattr(ab, name): name for name in ab.__all__ if callable(getattr(ab, name))}
    for kind in [each for each in found if inspect.isclass(each)]:
        for name, member in inspect.getmembers(kind, inspect.isroutine):
            if not name.startswith("_") and is_ours(member) and not name.startswith("set_fit"):
                found.setdefault(getattr(member, "__func__", member), member.__qualname__)
    return [pytest.param(each, id=name) for each, name in found.items() if is_ours(each)]


@pytest.mark.parametrize("documented", public())
def test_every_parameter_has_a_type_and_a_meaning(documented):
    text = inspect.getdoc(documented)
    assert text and "As in `" not in text
    if inspect.isclass(documented) and not is_ours(documented.__init__):
        return
    entries = parameter_entries(documented)
    if inspect.isclass(documented):  # a result lists its fields as attributes
        entries = parameter_entries(documented, "Attributes") | entries
    entries = {name.lstrip("*"): entry for name, entry in entries.items()}
    parameters = inspect.signature(documented).parameters.values()
    # Keywords that are passed on are listed one by one.
    names = [p.name for p in parameters if p.kind is not p.VAR_KEYWORD]
    lacking = [n for n in names if n not in ("self", "cls") and not all(entries.get(n, [""]))]
    assert lacking == []


@pytest.mark.parametrize("name", MAIN)
def test_the_main_names_have_an_example(name):
    assert ">>>" in getattr(ab, name).__doc__ and "+SKIP" not in getattr(ab, name).__doc__


@pytest.mark.parametrize(
    "documented", [p for p in public() if ">>>" in (p.values[0].__doc__ or "")]
)
def test_examples_run(documented, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(documented)
    example = doctest.DocTestParser().get_doctest(text, {"ab": ab, "np": np}, "example", None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    with warnings.catch_warnings(action="ignore"):
        assert doctest.DocTestRunner(optionflags=flags).run(example).failed == 0


def test_the_manual_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    assert set(ab.__all__) - listed == set()


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]

"""The package's folders follow the flow of data, and imports between them run one way."""

import ast
from pathlib import Path

import pytest

import actionboe as ab

PACKAGE = Path(ab.__file__).parent
TESTS = Path(__file__).parent
LAYERS = [
    "core", "numerics", "video", "camera",
    "data", "annotations", "synthetic", "features", "features.points",
    "features.pretrained", "features.dense", "encoding", "classifiers", "methods", "views",
    "detection",
    "experiments", "reports", "papers", "cli", "__main__",
]  # fmt: skip
FOLDERS = sorted(path.parent for path in PACKAGE.glob("*/**/__init__.py"))
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def dotted(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts)


def rank(module):
    return max(i for i, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))


def imported(path):
    """Our modules that a file imports anywhere, or reaches through a public name."""
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text()).body
    homes = {a.name: n.module for n in stub if isinstance(n, ast.ImportFrom) for a in n.names}
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in (
            "ab",
            "actionboe",
        ):
            names = [f"actionboe.{node.attr}"]
        for package, _, name in (name.partition(".") for name in names):
            if package == "actionboe" and name and not name.startswith("__"):
                yield homes.get(name, name)


def test_imports_point_one_way():
    upward = [
        f"{dotted(path)} imports {module}"
        for path in MODULES
        for module in imported(path)
        if rank(module) > rank(dotted(path))
    ]
    assert upward == []


@pytest.mark.parametrize("folder", FOLDERS, ids=dotted)
def test_a_folder_is_small_says_what_it_is_for_and_has_tests(folder):
    assert dotted(folder) in LAYERS
    assert len(list(folder.glob("[!_]*.py"))) <= 20
    (purpose,) = ast.parse((folder / "__init__.py").read_text()).body
    assert len(purpose.value.value.splitlines()) == 1
    assert any((TESTS / folder.relative_to(PACKAGE)).glob("test_*.py"))

import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")

KERNEL_TESTS = (
    "numerics/", "camera/", "features/points/", "features/dense/", "encoding/", "classifiers/",
    "video/test_reading.py", "test_released_files.py::test_classifiers",
)  # fmt: skip


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(KERNEL_TESTS):
            item.add_marker("kernels")


@pytest.fixture(scope="session")
def shared():
    """The folder of real and awkward clips that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the clips in ../shared")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's own feature cache."""
    os.environ["ACTIONBOE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["ACTIONBOE_STATE"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Twelve files: three actions by each of four people, person by person."""
    import actionboe as ab

    actions = ("bend", "jump", "walk left")
    data = ab.demo_dataset(tmp_path_factory.mktemp("demo"), n_people=4, actions=actions)
    return data.subset(data.groups.argsort(kind="stable"))

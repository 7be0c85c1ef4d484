"""Time everything beside its peer, and write the table in docs/speed.md.

python benchmarks/run.py CLIPS [SUITE ...]
"""

import argparse
import importlib
import os
import re
import tempfile
import warnings
from pathlib import Path

from threadpoolctl import threadpool_info

from actionboe.core.outputs import atomic_path
from timing import Row

SUITES = {
    "dstboe_stages": "D-STBoE",
    "mspc_stages": "MSPC-LC and LGSR",
    "dense_stages": "DenseFisher",
    "cameras": "Real cameras",
    "backbones": "Backbones",
    "reading": "Reading video",
    "library": "Other functions",
    "commands": "Commands",
    "long_recordings": "Long recordings",
    "detection_training": "Training a detector",
    "scale": "UCF50's size",
}
PAGE = Path(__file__).resolve().parents[1] / "docs" / "speed.md"
HEADER = "| What | Input | Ours | Peer | Peer's time | Peer / ours | Notes |\n" + "|---" * 7 + "|\n"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return (
        f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.{3 + (seconds > 999)}g} s"
    )


def line(row: Row) -> str:
    ratio = f"{row.peer_seconds / row.seconds:.2f}" if row.peer_seconds else ""
    cells = row.stage, row.input, duration(row.seconds), row.peer, duration(row.peer_seconds)
    return "| " + " | ".join([*cells, ratio, row.note]) + " |\n"


def replace_section(title: str, lines: list[str]) -> None:
    """Rewrite one suite's rows, and leave the rest of the page as it is."""
    prose, _, table = PAGE.read_text(encoding="utf-8").partition(HEADER)
    _, *parts = re.split(r"^\| \*\*(.+)\*\* .*\n", table, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True)) | {title: "".join(lines)}
    rows = (
        f"| **{name}** {'| ' * 6}|\n{sections[name]}"
        for name in SUITES.values()
        if name in sections
    )
    with atomic_path(PAGE) as partial:
        partial.write_text(prose + HEADER + "".join(rows), encoding="utf-8")


def share_blas_kernel() -> None:
    """Give every OpenBLAS the kernel that NumPy's chose, before any peer is imported.

    The older one inside faiss does not know recent processors, and would run at a third the speed.
    """
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            os.environ["OPENBLAS_CORETYPE"] = library["architecture"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="holds weizmann, ucf9, sports8, fir and urfall")
    parser.add_argument("suites", nargs="*", help=f"by default all: {', '.join(SUITES)}")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    share_blas_kernel()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ACTIONBOE_CACHE"] = cache
        for name in options.suites or SUITES:
            lines = []
            for row in importlib.import_module(name).rows(options.clips):
                lines.append(line(row))
                print(lines[-1], end="", flush=True)
            replace_section(SUITES[name], lines)


if __name__ == "__main__":
    main()

"""The command line's grammar. It imports nothing heavy, so that ``--help`` is quick."""

import argparse
import ast
import re
from typing import Any, NoReturn

from actionboe import __version__
from actionboe.methods.catalogue import METHODS

_TABLE = "a table of bouts, from a rater or from detect, or the folder of a batch"
_DATA = "a folder of class folders, a CSV manifest, or a benchmark as it unpacks"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _value(text: str) -> Any:
    """Read a number, a list, true, false or none; anything else is text."""
    words = {"true": True, "false": False, "none": None}
    try:
        return (
            words.get(text.strip().lower(), text)
            if text.strip().isalpha()
            else ast.literal_eval(text.strip())
        )
    except (ValueError, SyntaxError):
        return text.strip()


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise argparse.ArgumentTypeError(f"need NAME=VALUE; got {text!r}")
    return name.strip().replace("-", "_"), _value(value)


def _axis(text: str) -> tuple[str, list[Any]]:
    values = re.findall(r"\[[^]]*]|\([^)]*\)|[^,]+", text.partition("=")[2])
    return _setting(text)[0], [_value(value) for value in values]


def _column(text: str) -> tuple[str, str]:
    name, equals, heading = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"need NAME=HEADING; got {text!r}")
    return name.strip(), heading.strip()


def _shared_options() -> dict[str, _Parser]:
    names = "run write method protocol task test regions videos columns bouts groups"
    groups = {name: _Parser(add_help=False) for name in names.split()}
    add = groups["run"].add_argument
    add("--jobs", type=int, metavar="N", help="threads to use (default: all cores)")
    add("--cache", metavar="DIR", help="where to keep features (default: the user's cache folder)")
    add("--no-cache", action="store_true", help="keep no features on disk")
    add("--seed", type=int, default=0, help="seeds everything random in training (default: 0)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add("--set", type=_setting, action="append", default=[], metavar="NAME=VALUE",
        help="set a parameter")  # fmt: skip
    add = groups["write"].add_argument
    add(
        "--overwrite", action="store_true", help="replace even files that are yours, or were edited"
    )
    add = groups["method"].add_argument
    add("--method", choices=METHODS, default="dense", help="default: dense")
    add("--skip-unreadable", action="store_true", help="go on without clips that cannot be read")
    add = groups["protocol"].add_argument
    add("--protocol", metavar="NAME",
        help="a benchmark's split: dstboe, mspc, groups, clips or split1 to 3")  # fmt: skip
    add = groups["task"].add_argument
    add("--task", choices=("classify", "detect"), default="classify",
        help="detect reads DATA as scored recordings")  # fmt: skip
    add = groups["test"].add_argument
    add("--test", metavar="DATA", help="train on the first set and test on this one")
    add("--folds", type=int, metavar="N",
        help="use N folds of whole groups in place of the data's own")  # fmt: skip
    add = groups["regions"].add_argument
    add("--regions", metavar="FILE",
        help="a table name,x,y,width,height: judge each part of the picture apart")  # fmt: skip
    add = groups["videos"].add_argument
    add("--videos", metavar="DIR", help="find a table's videos by name under this folder")
    add = groups["columns"].add_argument
    add("--columns", type=_column, action="append", default=[], metavar="NAME=HEADING",
        help="which of a table's columns holds NAME, such as start=Onset; repeat it")  # fmt: skip
    add = groups["bouts"].add_argument
    add("--rater", action="append", default=[], metavar="NAME",
        help="in a table of bouts: read only this rater, observation or tier")  # fmt: skip
    add("--first-frame", type=int, default=0, metavar="N",
        help="in a table of bouts: the first frame's number, 0 or 1")  # fmt: skip
    add("--table-fps", type=float, metavar="N",
        help="in a table of bouts: the rate at which frames were counted")  # fmt: skip
    add = groups["groups"].add_argument
    add("--group-by", metavar="COLUMN", help="in a table of bouts: the column that holds groups")
    return groups


def build_parser() -> argparse.ArgumentParser:
    """Describe every command."""
    parser = _Parser(
        prog="actionboe", description="Recognise actions in video from few labelled clips."
    )
    parser.add_argument("--version", action="version", version=f"actionboe {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    shared = _shared_options()

    def command(name: str, summary: str, options: str = "", *aliases: str) -> Any:
        parents = [shared[option] for option in options.split()]
        own = commands.add_parser(
            name, aliases=aliases, help=summary, description=summary, parents=parents
        )
        own.set_defaults(command=name)
        return own.add_argument

    for describe in (_learning, _applying, _reporting, _studying):
        describe(command)
    return parser


_DATASET = "protocol videos columns regions"
_SCORED = "videos columns regions bouts groups"


def _learning(command: Any) -> None:
    summary = "render a small labelled set, evaluate, train and draw figures"
    add = command("demo", summary, "run write method")
    add("-o", "--output", default="actionboe-demo", metavar="DIR", help="default: actionboe-demo")

    summary = "report classes, groups, sizes, rates, bad files and duplicates"
    add = command("check", summary, f"run write task protocol {_SCORED}")
    add("data", metavar="DATA", help=f"{_DATA}; with --regions, also bare videos")
    add("-o", "--plot", metavar="FILE", help="where to draw --regions (default: regions.png)")

    summary = "cross-validate, or train on one set and test on another"
    add = command("evaluate", summary, f"run write method task test protocol {_SCORED}")
    add("data", metavar="DATA", help=_DATA)
    add("--json", metavar="FILE", help="also write the full result here")

    add = command("train", "fit a model and save it", f"run write method task protocol {_SCORED}")
    add("data", metavar="DATA", help=_DATA)
    add("-o", "--output", required=True, metavar="MODEL", help="the .npz file to write")


def _applying(command: Any) -> None:
    add = command("predict", "label clips; prints path,label,score", "run write regions columns")
    add("model", metavar="MODEL")
    add("clips", nargs="+", metavar="CLIP",
        help="a video, GIF or frame folder; or a folder or manifest of them")  # fmt: skip
    add("--explain", metavar="DIR",
        help="also draw, for each clip, the places that voted for its label")  # fmt: skip

    summary = "find bouts in recordings; prints video,start,end,label,score"
    add = command("detect", summary, "run write regions videos columns bouts")
    add("model", metavar="MODEL")
    add("recordings", nargs="+", metavar="VIDEO",
        help="a video, a folder of them, or - for a live stream on stdin")  # fmt: skip
    add("-o", "--output", metavar="DIR",
        help="write each video's results here as it finishes, and skip those done")  # fmt: skip
    add("--scores", metavar="FILE", help="write every window's scores, as CSV or .xlsx")
    add("--summary", metavar="FILE",
        help="write each behaviour's count, total time and latency, as CSV or .xlsx")  # fmt: skip
    add("--boris", metavar="FILE", help="write the bouts as a .boris project, to correct there")
    add("--timeline", metavar="DIR", help="draw a timeline of each video")
    add("--truth", metavar="TABLE", help="scored intervals to draw beside the timeline")
    add("--overlay", metavar="DIR", help="write a copy of each video with its labels drawn on")

    summary = "list the stretches most worth scoring next; prints video,start,end"
    add = command("suggest", summary, "run write regions videos columns bouts")
    add("model", metavar="MODEL")
    add("recordings", nargs="+", metavar="VIDEO", help="a video, or a folder of them")
    add("--minutes", type=float, default=5, metavar="N", help="how much to list (default: 5)")
    add("--scored", metavar="TABLE", help="leave out the time that this table has scored")
    add("-o", "--output", metavar="FILE", help="also save the list, as CSV or .xlsx")


def _reporting(command: Any) -> None:
    summary = "compare two tables of bouts: event F1, frame F1 and Cohen's kappa"
    add = command("score", summary, "write videos columns regions bouts")
    add("found", metavar="FOUND", help=_TABLE)
    add("truth", metavar="TRUTH", help="another, to compare it with")
    add("--raters", nargs=2, metavar=("FOUND", "TRUTH"), help="the rater to read from each table")
    add("--json", metavar="FILE", help="also write the full result here")
    add("--differences", metavar="FILE", help="list where the tables differ, as CSV or .xlsx")
    add("--plot", "--timeline", metavar="FILE", help="draw where they differ, as .png or .pdf")

    summary = "count and time each behaviour in each video; prints it as CSV"
    add = command("summarise", summary, f"write {_SCORED}", "summarize")
    add("tables", nargs="+", metavar="TABLE", help=_TABLE)
    add("--bin", type=float, metavar="SECONDS", help="give a row for each bin of this length")
    add("-o", "--output", metavar="FILE", help="also save it, as CSV or .xlsx")
    add("--plot", "--raster", metavar="FILE", help="draw every video's bouts, as .png or .pdf")

    summary = "join tables of bouts, or convert one; a later one wins where both scored"
    add = command("merge", summary, f"write {_SCORED}")
    add("tables", nargs="+", metavar="TABLE", help=_TABLE)
    add("-o", "--output", required=True, metavar="FILE", help="a .csv, .xlsx or .boris to write")


def _studying(command: Any) -> None:
    summary = "evaluate a grid of parameters; prints it as CSV"
    add = command("sweep", summary, f"run write method test {_DATASET}")
    add("data", metavar="DATA", help=_DATA)
    add("--grid", type=_axis, action="extend", nargs="+", required=True, metavar="NAME=A,B")
    add("--seeds", type=int, nargs="+", metavar="SEED", help="repeat with each of these seeds")
    add("--nested", action="store_true", help="also give the fair score of choosing the best")
    add("-o", "--output", metavar="FILE", help="also save the result, as JSON, .csv or .xlsx")
    add("--plot", metavar="FILE", help="also draw it, as .png or .pdf")

    add = command("compare", "test whether two evaluations on the same folds differ")
    add("results", nargs=2, metavar="RESULT", help="a file from evaluate --json")

    add = command("figures", "draw the figures and tables of both papers", f"run write {_DATASET}")
    add("data", metavar="DATA", nargs="?", help=f"{_DATA} (default: the demo's clips)")
    add("-o", "--output", required=True, metavar="DIR")
    add("--only", nargs="+", metavar="NAME", help="draw just these")
    add("--grid", type=_axis, action="extend", nargs="+", default=[], metavar="NAME=A,B",
        help="the values that the figures try of a parameter")  # fmt: skip
    add("--width", type=_value, metavar="WIDTH", help="column, page, or a number of inches")
    add("--dpi", type=float, default=300, metavar="N", help="of the PNG files (default: 300)")
    add("--no-title", action="store_true", help="leave out each figure's title")
    add("--no-footer", action="store_true", help="leave out the line on how each was made")
    add("--quick", action="store_true", help="use small grids")
    add("--redraw", action="store_true", help="redraw from the numbers saved in DIR")

    add = command("fetch", "download and unpack a benchmark")
    add("name", metavar="NAME", help="kth, weizmann, ucf_sports, ucf11 or ucf50")
    add("-o", "--output", metavar="DIR", help="default: the user's data folder")
    add("--mirror", metavar="URL", help="a folder on the web that holds the same archives")

    add = command("cache", "show or clear the feature cache")
    add("action", nargs="?", choices=("show", "clear"), default="show")
    add("--clear", action="store_true", help="the same as clear")
    add("--cache", metavar="DIR", help="default: the user's cache folder")

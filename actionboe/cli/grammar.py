"""The command line's grammar. It imports nothing heavy, so that ``--help`` is quick."""

import argparse
import ast
import re
from typing import Any, NoReturn

from actionboe import __version__
from actionboe.methods.catalogue import METHODS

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


def _shared_options() -> dict[str, _Parser]:
    names = ("run", "method", "data", "task", "test")
    groups = {name: _Parser(add_help=False) for name in names}
    add = groups["run"].add_argument
    add("--jobs", type=int, metavar="N", help="threads to use (default: all cores)")
    add("--cache", metavar="DIR", help="where to keep features (default: the user's cache folder)")
    add("--no-cache", action="store_true", help="keep no features on disk")
    add("--overwrite", action="store_true", help="replace outputs that we did not write, or edited")
    add("--seed", type=int, default=0, help="seeds everything random in training (default: 0)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set a parameter",
    )
    add = groups["method"].add_argument
    add("--method", choices=METHODS, default="dense", help="default: dense")
    add("--skip-unreadable", action="store_true", help="go on without clips that cannot be read")
    add = groups["data"].add_argument
    add(
        "--protocol",
        metavar="NAME",
        help="a benchmark's split: dstboe, mspc, groups, clips or split1 to 3",
    )
    add("--videos", metavar="DIR", help="find a table's videos by name under this folder")
    add = groups["task"].add_argument
    add(
        "--task",
        choices=("classify", "detect"),
        default="classify",
        help="detect reads DATA as scored recordings",
    )
    add("--group-by", metavar="COLUMN", help="with --task detect: the column that holds groups")
    add(
        "--first-frame",
        type=int,
        default=0,
        metavar="N",
        help="with --task detect: the first frame's number, 0 or 1",
    )
    add = groups["test"].add_argument
    add("--test", metavar="DATA", help="train on the first set and test on this one")
    add(
        "--folds",
        type=int,
        metavar="N",
        help="use N folds of whole groups in place of the data's own",
    )
    return groups


def build_parser() -> argparse.ArgumentParser:
    """Describe every command."""
    parser = _Parser(
        prog="actionboe", description="Recognise actions in video from few labelled clips."
    )
    parser.add_argument("--version", action="version", version=f"actionboe {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    shared = _shared_options()

    def command(name: str, summary: str, options: str = "") -> Any:
        parents = [shared[option] for option in options.split()]
        return commands.add_parser(
            name, help=summary, description=summary, parents=parents
        ).add_argument

    add = command(
        "demo", "render a small labelled set, evaluate, train and draw figures", "run method"
    )
    add("-o", "--output", default="actionboe-demo", metavar="DIR", help="default: actionboe-demo")

    add = command(
        "evaluate",
        "cross-validate, or train on one set and test on another",
        "run method data task test",
    )
    add("data", metavar="DATA", help=_DATA)
    add("--json", metavar="FILE", help="also write the full result here")

    add = command("train", "fit a model and save it", "run method data task")
    add("data", metavar="DATA", help=_DATA)
    add("-o", "--output", required=True, metavar="MODEL", help="the .npz file to write")

    add = command("predict", "label clips; prints path,label,score", "run")
    add("model", metavar="MODEL")
    add(
        "clips",
        nargs="+",
        metavar="CLIP",
        help="a video, GIF or frame folder; or a folder or manifest of them",
    )
    add(
        "--explain",
        metavar="DIR",
        help="also draw, for each clip, the places that voted for its label",
    )

    add = command("detect", "find bouts in recordings; prints video,start,end,label,score", "run")
    add("model", metavar="MODEL")
    add("recordings", nargs="+", metavar="VIDEO", help="a video, or a folder of them")
    add("--scores", metavar="FILE", help="write every window's scores as CSV")
    add(
        "--summary",
        metavar="FILE",
        help="write each behaviour's count, total time and latency as CSV",
    )
    add("--timeline", metavar="DIR", help="draw a timeline of each video")
    add("--truth", metavar="TABLE", help="scored intervals to draw beside the timeline")
    add("--videos", metavar="DIR", help="find the videos of --truth by name under this folder")
    add("--first-frame", type=int, default=0, metavar="N", help="of --truth's frames, 0 or 1")
    add("--overlay", metavar="DIR", help="write a copy of each video with its labels drawn on")

    add = command(
        "sweep", "evaluate a grid of parameters; prints it as CSV", "run method data test"
    )
    add("data", metavar="DATA", help=_DATA)
    add("--grid", type=_axis, action="extend", nargs="+", required=True, metavar="NAME=A,B")
    add("--seeds", type=int, nargs="+", metavar="SEED", help="repeat with each of these seeds")
    add("--nested", action="store_true", help="also give the fair score of choosing the best")
    add("-o", "--output", metavar="FILE", help="also save the result, as JSON or .csv")
    add("--plot", metavar="FILE", help="also draw it, as .png or .pdf")

    add = command("figures", "draw the figures and tables of both papers", "run data")
    add("data", metavar="DATA", nargs="?", help=f"{_DATA} (default: the demo's clips)")
    add("-o", "--output", required=True, metavar="DIR")
    add("--only", nargs="+", metavar="NAME", help="draw just these")
    add("--quick", action="store_true", help="use small grids")
    add("--redraw", action="store_true", help="redraw from the numbers saved in DIR")

    add = command(
        "check", "report classes, groups, sizes, rates, bad files and duplicates", "run data task"
    )
    add("data", metavar="DATA", help=_DATA)

    add = command("fetch", "download and unpack a benchmark")
    add("name", metavar="NAME", help="kth, weizmann, ucf_sports, ucf11 or ucf50")
    add("-o", "--output", metavar="DIR", help="default: the user's data folder")
    add("--mirror", metavar="URL", help="a folder on the web that holds the same archives")

    add = command("cache", "show or clear the feature cache")
    add("action", nargs="?", choices=("show", "clear"), default="show")
    add("--clear", action="store_true", help="the same as clear")
    add("--cache", metavar="DIR", help="default: the user's cache folder")
    return parser

"""KTH's list of sequences, read as the bouts of its videos."""

import warnings
from pathlib import Path

from actionboe.annotations.library import duration_of
from actionboe.core.errors import InputError
from actionboe.data.benchmark_sets import kth_name, manifests, read_kth_sequences
from actionboe.data.file_search import VideoFinder, find_clips
from actionboe.data.recordings import Annotations, Bout, Recording
from actionboe.video.clips import Clip


def read_kth(table: Path, finder: VideoFinder) -> Annotations:
    """Read the videos that are present, with KTH's people as groups and its split."""
    sequences = read_kth_sequences(table)
    paths = {
        kth_name(path): path for path in find_clips(finder.root) if kth_name(path) in sequences
    }
    if not paths:
        raise InputError(f"{table}: none of its videos is under {finder.root}")
    if len(paths) < len(sequences):
        warnings.warn(
            f"KTH: found {len(paths)} of the {len(sequences)} videos listed", stacklevel=3
        )
    test = set(manifests()["kth"]["protocols"]["default"]["test_groups"])
    has_both_sides = len({name.split("_")[0] in test for name in paths}) == 2
    recordings = []
    for name, path in paths.items():
        person, action, _ = name.split("_", 2)
        duration = duration_of(Clip(path))
        bouts = [Bout(a, min(b, duration), action) for a, b in sequences[name] if a < duration]
        side = ("test" if person in test else "train") if has_both_sides else None
        recordings.append(Recording(Clip(path), duration, bouts, person, split=side))
    return Annotations(recordings, "KTH")

"""Join each group's labelled clips, in random order, into one scored recording.

Usage: python benchmarks/join_clips.py DATA FOLDER. The clips must be of one size.
"""

import sys
from pathlib import Path

import numpy as np

import actionboe as ab
from actionboe.data.tables import write_table

FPS = 25


def join_clips(data: ab.Dataset, folder: Path) -> None:
    """Write a video for each group, and ``intervals.csv`` with a bout for each clip."""
    rng, rows = np.random.default_rng(0), []
    for group in np.unique(data.groups):
        frames: list[np.ndarray] = []
        for i in rng.permutation(np.flatnonzero(data.groups == group)):
            start = len(frames) / FPS
            frames.extend(ab.read_video(data.clips[i], fps=FPS).frames)
            rows.append((f"{group}.mp4", start, len(frames) / FPS, data.labels[i], group))
        ab.write_video(folder / f"{group}.mp4", frames, FPS, crf=14)
    write_table(folder / "intervals.csv", ("video", "start", "end", "label", "group"), rows)


if __name__ == "__main__":
    join_clips(ab.load_dataset(sys.argv[1]), Path(sys.argv[2]))

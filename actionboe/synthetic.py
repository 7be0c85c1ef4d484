"""Rendered footage of moving figures, and synthetic occlusion and view change for any clip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_choice, check_number
from actionboe.core.outputs import StrPath, check_output, output_path
from actionboe.data.datasets import Dataset
from actionboe.data.recordings import Bout, Recording
from actionboe.data.tables import write_table
from actionboe.video.clips import Clip, Video
from actionboe.video.writing import write_video

ACTIONS = ("bend", "jump", "punch", "walk left", "walk right", "wave")
HEIGHT, WIDTH, FPS = 120, 160, 25.0

# A pose is each limb's angle from straight down, in radians and positive to the right, then the
# height off the ground. The order: trunk (from straight up), two upper arms, two forearms, two
# thighs, two shins, height.
_STANDING = np.array([0, -0.2, 0.2, -0.15, 0.15, -0.1, 0.1, -0.05, 0.05, 0])
_HEADINGS = {"walk left": -1, "walk right": 1}
_CRF = 8  # coarser compression makes interest points of its own
_EASING = 0.2  # seconds from standing to full motion in a recording


def _pose(action: str, phase: float, facing: int) -> NDArray[np.float64]:
    swing, cross = np.sin(phase), np.cos(phase)
    rise, fall = (1 + swing) / 2, (1 - swing) / 2
    if action == "bend":
        low = (1 - np.cos(0.6 * phase)) / 2
        pose = _STANDING + low * np.array([1.5, 0.5, 0.3, 0.5, 0.3, 0.4, 0.3, -0.1, -0.1, 0])
    elif action == "jump":
        arms, legs = 0.3 + 2.2 * rise, 0.05 + 0.4 * rise
        pose = np.array([0, -arms, arms, -arms, arms, -legs, legs, -legs, legs, 0.12 * cross**2])
    elif action == "punch":
        arms = [0.2 + 1.4 * rise**2, 0.2 + 1.4 * fall**2, 2.4 - 0.8 * rise, 2.4 - 0.8 * fall]
        pose = np.array([0.1 + 0.06 * swing, *arms, -0.25, 0.35, -0.3, 0.1, 0])
    elif action == "wave":
        pose = _STANDING + np.array([0, 0, 1.9 + 0.45 * swing, 0, 2.4 + 0.9 * swing, 0, 0, 0, 0, 0])
    else:
        thighs = 0.45 * swing * np.array([1, -1])
        shins = thighs - 0.1 - 0.8 * np.maximum([cross, -cross], 0)
        pose = np.array([0.08, *-thighs, *(0.4 - 1.3 * thighs), *thighs, *shins, 0])
    pose[:-1] *= _HEADINGS.get(action, facing)
    return pose


def _limbs(pose: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return rows of (y, x, end y, end x, radius) in body heights, with the ground at y = 0."""
    ways = np.column_stack([np.cos(pose[:-1]), np.sin(pose[:-1])])
    hip, up = np.zeros(2), ways[0] * (-1, 1)
    neck, head = 0.3 * up, 0.42 * up
    elbows, knees = neck + 0.17 * ways[1:3], 0.25 * ways[5:7]
    hands, feet = elbows + 0.17 * ways[3:5], knees + 0.25 * ways[7:9]
    starts = np.vstack([hip, head, neck, neck, elbows, hip, hip, knees])
    ends = np.vstack([neck, head, elbows, hands, knees, feet])
    lift = (feet[:, 0].max() + pose[-1], 0)
    radii = [0.06, 0.065, 0.028, 0.028, 0.024, 0.024, 0.04, 0.04, 0.03, 0.03]
    return np.column_stack([starts - lift, ends - lift, radii])


@dataclass(frozen=True)
class _Person:
    """A figure and the place where it is filmed. Lengths are in pixels."""

    size: float
    beats: float  # cycles of a motion each second
    shade: float
    ground: float
    place: float
    facing: int
    backdrop: NDArray[np.float32]

    @classmethod
    def draw(cls, number: int, seed: int) -> "_Person":
        check_number("seed", seed, 0, 2**32 - 1, whole=True)
        rng = np.random.default_rng([seed, number])
        ground, is_dark = rng.uniform(104, 116), number % 3 != 2
        texture = ndimage.gaussian_filter(rng.normal(size=(HEIGHT, WIDTH)), rng.uniform(2, 6, 2))
        backdrop = rng.uniform(150, 205) if is_dark else rng.uniform(55, 90)
        backdrop += rng.uniform(4, 10) * texture / texture.std()
        backdrop[int(ground) - 14 :] -= 22
        return cls(
            size=rng.uniform(56, 78),
            beats=rng.uniform(0.95, 1.5),
            shade=rng.uniform(15, 70) if is_dark else rng.uniform(185, 240),
            ground=ground,
            place=rng.uniform(0.35, 0.65) * WIDTH,
            facing=1 if number % 2 == 0 else -1,
            backdrop=backdrop.astype(np.float32),
        )

    @property
    def speed(self) -> float:
        """Pixels walked each second."""
        return 0.55 * self.size * self.beats

    def picture(self, pose: NDArray[np.float64], x: float) -> NDArray[np.uint8]:
        limbs = (_limbs(pose) * self.size + (self.ground, x, self.ground, x, 0)).astype(np.float32)
        joints = limbs[:, :4].reshape(-1, 2)
        corners = np.clip([joints.min(axis=0) - 7, joints.max(axis=0) + 8], 0, (HEIGHT, WIDTH))
        box = tuple(slice(*side) for side in corners.astype(int).T)
        y0, x0, y1, x1, radius = limbs.T[:, :, None, None]
        rows, columns = (axis.astype(np.float32) for axis in np.ogrid[box])
        down, across, dy, dx = rows - y0, columns - x0, y1 - y0, x1 - x0
        along = np.clip((down * dy + across * dx) / (dy**2 + dx**2 + 1e-6), 0, 1)
        distance = np.sqrt((down - along * dy) ** 2 + (across - along * dx) ** 2) - radius
        picture = self.backdrop.copy()
        picture[box] += np.clip(0.5 - distance.min(axis=0), 0, 1) * (self.shade - picture[box])
        return np.clip(picture + 0.5, 0, 255).astype(np.uint8)


def demo_clip(
    action: str = "wave", *, person: int = 0, take: int = 0, seconds: float = 1.6, seed: int = 0
) -> Video:
    """Render a figure doing one action, at 160x120 and 25 frames a second.

    Parameters
    ----------
    action : str, default="wave"
        One of "bend", "jump", "punch", "walk left", "walk right", "wave". A walker who leaves the
        picture comes in again.
    person : int, default=0
        Chooses the figure's size, pace and shade, and the backdrop.
    take : int, default=0
        Another take changes the timing, vigour and place a little.
    seconds : float, default=1.6
        The length of a clip.
    seed : int, default=0
        Another seed gives other people and backdrops.

    Returns
    -------
    Video

    Examples
    --------
    >>> ab.demo_clip("jump", person=2)
    Video(40 frames of 160x120 at 25 fps)
    """
    check_choice("action", action, ACTIONS)
    check_number("seconds", seconds, 1 / FPS, 600)
    check_number("person", person, 0, 10**6, whole=True)
    check_number("take", take, 0, 10**6, whole=True)
    figure = _Person.draw(person, seed)
    rng = np.random.default_rng([seed, person, take, 1 + ACTIONS.index(action)])
    times = np.arange(round(seconds * FPS)) / FPS
    phases = 2 * np.pi * (rng.random() + figure.beats * rng.uniform(0.85, 1.15) * times)
    vigour, quirks = rng.uniform(0.8, 1.05), np.append(rng.normal(0, 0.06, 9), 0)
    walked = _HEADINGS.get(action, 0) * figure.speed * (times - seconds / 2)
    places = (figure.place + rng.uniform(-12, 12) + walked) % WIDTH
    poses = (vigour * _pose(action, phase, figure.facing) + quirks for phase in phases)
    return Video(np.stack(list(map(figure.picture, poses, places))), FPS)


@borrows(demo_clip, check_output)
def demo_dataset(
    folder: StrPath | None = None,
    *,
    n_people: int = 6,
    takes: int = 1,
    actions: Sequence[str] = ACTIONS,
    seconds: float = 1.6,
    seed: int = 0,
    overwrite: bool = False,
) -> Dataset:
    """Render a small labelled set in which each person is a group.

    Parameters
    ----------
    folder : path-like, optional
        Write the clips there, as ``LABEL/personN_TAKE.mp4`` with a ``manifest.csv``. By default
        the clips are `Video` objects in memory.
    n_people : int
        How many people there are.
    takes : int
        How often each person does each action.
    actions : sequence of str
        Some of the actions of `demo_clip`.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> len(ab.demo_dataset(n_people=2, actions=["wave", "jump"]))
    4
    """
    check_number("n_people", n_people, 1, 1000, whole=True)
    check_number("takes", takes, 1, 100, whole=True)
    if isinstance(actions, str) or len(actions) == 0:
        raise InputError(f"actions must be a list of some of {', '.join(ACTIONS)}")
    plan = [(a, p, t) for a in actions for p in range(n_people) for t in range(takes)]
    labels, groups = [a for a, _, _ in plan], [f"person{p + 1}" for _, p, _ in plan]
    videos = (demo_clip(a, person=p, take=t, seconds=seconds, seed=seed) for a, p, t in plan)
    if folder is None:
        return Dataset(videos, labels, groups, name="demo")
    root, names = Path(folder), [f"{a}/person{p + 1}_{t + 1}.mp4" for a, p, t in plan]
    for name in ("manifest.csv", *names):
        check_output(root / name, overwrite=overwrite, kind="data")
    for name, video in zip(names, videos, strict=True):
        with output_path(root / name, overwrite=overwrite, kind="data") as partial:
            write_video(partial, video.frames, FPS, crf=_CRF)
    with output_path(root / "manifest.csv", overwrite=overwrite, kind="data") as partial:
        write_table(partial, ("path", "label", "group"), zip(names, labels, groups, strict=True))
    return Dataset([root / name for name in names], labels, groups, name="demo")


@borrows(demo_dataset, demo_clip)
def demo_recording(
    path: StrPath | None = None,
    *,
    seconds: float = 30,
    actions: Sequence[str] = ("wave", "jump", "bend"),
    person: int = 0,
    seed: int = 0,
    overwrite: bool = False,
) -> Recording:
    """Render a longer video in which a figure idles between bouts of 1.5 to 3 seconds.

    Parameters
    ----------
    path : path-like, optional
        Write the video there. By default it is a `Video` in memory.
    seconds : float
        The length of the recording.
    actions : sequence of str
        Some of the actions of `demo_clip`. Each comes once, in random order, before any comes
        again.

    Returns
    -------
    Recording
        With the true bouts, and the person as its group.

    Examples
    --------
    >>> [bout.label for bout in ab.demo_recording(seconds=12, actions=["wave"]).bouts]
    ['wave', 'wave']
    """
    check_number("seconds", seconds, 1, 3600 if path is None else 24 * 3600)
    check_number("person", person, 0, 10**6, whole=True)
    for action in actions:
        check_choice("action", action, ACTIONS)
    figure, rng = _Person.draw(person, seed), np.random.default_rng([seed, person, 0, 0, 1])
    n_frames, end, bouts = round(seconds * FPS), 0, []
    while len(actions) and end < n_frames:
        for action in rng.permutation(list(actions)).tolist():
            start = end + int(rng.uniform(1.5, 3.5) * FPS)
            end = start + int(rng.uniform(1.5, 3) * FPS)
            if end < n_frames:
                bouts.append(Bout(start / FPS, end / FPS, action))
    frames = _acted(figure, bouts, n_frames)
    if path is None:
        clip: Any = Video(np.fromiter(frames, (np.uint8, (HEIGHT, WIDTH)), n_frames), FPS)
    else:
        with output_path(path, overwrite=overwrite, kind="video") as partial:
            write_video(partial, frames, FPS, crf=_CRF)
        clip = Clip(Path(path))
    return Recording(clip, n_frames / FPS, bouts, group=f"person{person + 1}")


def _acted(figure: _Person, bouts: list[Bout], n_frames: int) -> Iterator[NDArray[np.uint8]]:
    x, coming = figure.place, bouts[::-1]
    for time in np.arange(n_frames) / FPS:
        pose = _STANDING + 0.04 * np.sin(time * np.linspace(1, 2.5, 10)) * (np.arange(10) < 5)
        if coming and time >= coming[-1].end:
            coming.pop()
        if coming and time >= (bout := coming[-1]).start:
            effort = min((time - bout.start) / _EASING, (bout.end - time) / _EASING, 1)
            phase = 2 * np.pi * figure.beats * (time - bout.start)
            pose += effort * (_pose(bout.label, phase, figure.facing) - pose)
            x = (x + effort * _HEADINGS.get(bout.label, 0) * figure.speed / FPS) % WIDTH
        yield figure.picture(pose, x)


def occlude(video: Video, share: float, *, seed: int = 0) -> Video:
    """Hide `share` of a clip's motion behind a still, grey, upright bar at a random place.

    The bar's width is measured in motion, not pixels, so it hides as much of a small actor as of
    a large one.
    """
    check_number("share", share, 0, 1)
    frames = video.frames.copy()
    motion = np.full(frames.shape[2], 1e-9)
    for before, after in pairwise(frames):
        motion += np.square(after - before.astype(np.float32)).sum(axis=0)
    passed = (np.cumsum(motion) - motion / 2) / motion.sum()
    start = np.random.default_rng(seed).uniform(0, 1 - share)
    frames[:, :, (passed >= start) & (passed < start + share)] = video.frames.mean().round()
    return replace(video, frames=frames)


def change_view(video: Video, degrees: float) -> Video:
    """Show a clip as a flat picture turned about its upright axis, two widths from the camera.

    This foreshortens and skews as a camera moved sideways would; it shows no hidden side.
    """
    check_number("degrees", degrees, -80, 80)
    _, height, width = video.frames.shape
    middle = (np.array([height, width])[:, None, None] - 1) / 2
    y, x = np.indices((height, width)) - middle
    angle, distance = np.radians(degrees), 2 * max(height, width)
    depth = np.maximum(np.cos(angle) - x * np.sin(angle) / distance, 1e-3)
    source = np.stack([y * np.cos(angle), x]) / depth + middle
    fill = video.frames.mean().round()
    frames = [
        ndimage.map_coordinates(frame, source, order=1, mode="grid-constant", cval=fill)
        for frame in video.frames
    ]
    return replace(video, frames=np.stack(frames))

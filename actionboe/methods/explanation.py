"""Why a clip got its label: a heat map of the places that voted for it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp

from actionboe.core.arrays import Floats
from actionboe.core.errors import InputError, check_choice
from actionboe.core.storage import StrPath
from actionboe.features.features import AnyFeatures, Features
from actionboe.numerics.kmeans import k_means
from actionboe.video.clips import DEFAULT_FPS, Clip, Video
from actionboe.video.reading import as_clip, read_video

_PLACES = 48
_SPREAD = (0.12, 0.04)  # of a vote when drawn: seconds, and share of the picture's height
_PANELS, _COLUMNS, _SIZE = 6, 3, (8, 4.4)


@dataclass(eq=False, repr=False)
class Explanation:
    """How much each feature of a clip spoke for a label.

    Attributes
    ----------
    label
    features : Features
    votes : ndarray of shape (n_features,)
        The drop in the label's log odds when a place's features are left out, shared among them.
        Negative votes speak against the label.
    video : Video or None
        The clip at working size and rate, unless only its features were given.
    """

    label: Any
    features: Features
    votes: NDArray[np.float64]
    video: Video | None

    def heat(self, frames: Any = None) -> Floats:
        """Spread the votes over some frames, by default all: an array of shape (t, y, x)."""
        n_frames, height, width = self.features.shape
        t, y, x = self.features.positions.T
        places = np.clip(np.rint(y), 0, height - 1) * width + np.clip(np.rint(x), 0, width - 1)
        maps = []
        for frame in range(n_frames) if frames is None else frames:
            weights = self.votes * np.exp(
                -0.5 * ((t - frame) / (_SPREAD[0] * self.features.fps)) ** 2
            )
            plane = np.bincount(places.astype(int), weights, height * width).reshape(height, width)
            maps.append(gaussian_filter(plane.astype(np.float32), _SPREAD[1] * height))
        return np.array(maps)

    def plot(self, ax: Any = None) -> Any:
        """Draw the heat over six frames: red for the label, blue against."""
        from actionboe.core.drawing import axes_or_new, plain

        times = np.quantile(self.features.positions[:, 0], (np.arange(_PANELS) + 0.5) / _PANELS)
        frames = np.clip(np.rint(times).astype(int), 0, self.features.shape[0] - 1)
        _, height, width = self.features.shape

        def tiled(pictures: NDArray[Any]) -> NDArray[Any]:
            return np.block([list(pictures[:_COLUMNS]), list(pictures[_COLUMNS:])])

        ax, heat = axes_or_new(ax, _SIZE), tiled(self.heat(frames))
        heat /= np.abs(heat).max() + 1e-30
        grey = np.full(heat.shape, 200) if self.video is None else tiled(self.video.frames[frames])
        ax.imshow(grey, cmap="gray", vmin=0, vmax=255)
        ax.imshow(np.sign(heat), cmap="bwr", vmin=-1, vmax=1, alpha=0.7 * np.abs(heat) ** 0.7)
        for i, frame in enumerate(frames):
            corner = i % _COLUMNS * width + 3, i // _COLUMNS * height + 3
            box = {"facecolor": "white", "linewidth": 0, "pad": 1}
            ax.text(*corner, f"{frame / self.features.fps:.1f} s", va="top", size="small", bbox=box)
        ax.set_title(plain(f"Red speaks for “{self.label}”, blue against"), size="medium")
        ax.set_axis_off()
        return ax

    def _figure(self) -> Any:
        from actionboe.core.drawing import blank_figure

        return self.plot(blank_figure(_SIZE).add_subplot()).figure

    def save(self, path: StrPath) -> None:
        """Write `plot` as a picture."""
        from actionboe.core.drawing import save_figure

        save_figure(self._figure(), path)

    def __repr__(self) -> str:
        return f"Explanation({self.label!r}, from {len(self.votes)} features)"

    def _repr_png_(self) -> bytes:
        from actionboe.core.drawing import png_bytes

        return png_bytes(self._figure())


def explain(model: Any, clip: Any, label: Any = None) -> Explanation:
    """Leave out each place of a clip in turn, and see how the label's score moves.

    Places are clusters of features in space and time. This asks nothing of the model but its
    scores, so it serves every method.
    """
    extractor = model.fitted_extractor()
    features = extractor.transform([clip])[0].load()
    if len(features) < 2 or len(model.moving_classes_) < 2:
        raise InputError("there is nothing to explain: the clip is still or too short")
    scale = np.array(
        [0.5 / features.fps, *[1 / features.shape[1]] * 2]
    )  # a second is half a height
    centres, places = k_means(features.positions * scale, _PLACES)
    others = (
        [features.take(places != place) for place in range(len(centres))]
        if len(centres) > 1
        else [features]
    )
    scores = (model.sharpness_ or 1) * model.raw_scores([features, *others])
    classes = model.moving_classes_.tolist()
    label = classes[scores[0].argmax()] if label is None else label
    check_choice("label", label, classes)
    column = classes.index(label)
    odds = scores[:, column] - logsumexp(np.delete(scores, column, axis=1), axis=1)
    votes = ((odds[0] - odds[1:]) / np.bincount(places))[places]
    if isinstance(clip, AnyFeatures):
        return Explanation(label, features, votes, None)
    # Frames without a rate of their own are resampled from the usual one, as in extraction.
    clip = as_clip(clip)
    clip = replace(clip, fps=clip.fps or DEFAULT_FPS) if isinstance(clip, Clip) else clip
    clip = clip if isinstance(clip, Clip | Video) else Video(clip)
    return Explanation(
        label, features, votes, read_video(clip, height=features.shape[1], fps=features.fps)
    )

"""Why a clip got its label: a heat map of the places that voted for it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp

from actionboe.core.arrays import Floats
from actionboe.core.docstrings import borrows
from actionboe.core.drawing import axes_or_new, blank_figure, plain, png_bytes, save_figure
from actionboe.core.errors import InputError, check_choice
from actionboe.core.fonts import choose_fonts
from actionboe.core.outputs import StrPath, check_output
from actionboe.features.features import AnyFeatures, Features, StoredFeatures
from actionboe.numerics.kmeans import k_means
from actionboe.video.clips import DEFAULT_FPS, Clip, Video
from actionboe.video.reading import as_clip, open_video, read_video, sample_pictures

_PLACES = 48
_MOST_FEATURES = 20_000  # a sample of a longer clip's stands for them all
_BLANK = 200
_SPREAD = (0.12, 0.04)  # of a vote when drawn: seconds, and share of the picture's height
_PANELS, _COLUMNS, _SIZE = 6, 3, (8, 4.4)


@dataclass(eq=False, repr=False)
class Explanation:
    """How much each feature of a clip spoke for a label.

    Attributes
    ----------
    label : str or number
        The class that is explained.
    features : Features
        The clip's.
    votes : ndarray of shape (n_features,)
        The drop in the label's log odds when a place's features are left out, shared among them.
        Negative votes speak against the label.
    clip : Clip, Video or None
        The footage, unless only its features were given.
    """

    label: Any
    features: Features
    votes: NDArray[np.float64]
    clip: Clip | Video | None

    @cached_property
    def video(self) -> Video | None:
        """The clip at working size and rate, unless only its features were given."""
        height, fps = self.features.shape[1], self.features.fps
        return None if self.clip is None else read_video(self.clip, height=height, fps=fps)

    def _pictures(self, frames: Any) -> NDArray[np.uint8]:
        """Some frames at working size, without holding the rest."""
        pictures = np.full((len(frames), *self.features.shape[1:]), _BLANK, np.uint8)
        if self.clip is not None:
            with open_video(self.clip) as source:
                shown = sample_pictures(source, self.clip, self.features.fps)
                for t, picture in enumerate(islice(shown, max(frames) + 1)):
                    for i in np.flatnonzero(frames == t):
                        source.draw(picture, pictures[i])
        return pictures

    def heat(self, frames: Any = None) -> Floats:
        """Spread the votes over some frames, as an array of shape (t, y, x).

        Parameters
        ----------
        frames : sequence of int
            Their numbers at the working rate; None is all of them.
        """
        n_frames, height, width = self.features.shape
        t, y, x = self.features.positions.T
        places = np.clip(np.rint(y), 0, height - 1) * width + np.clip(np.rint(x), 0, width - 1)
        maps, spread = [], _SPREAD[1] * self.features.in_view().shape[1]
        for frame in range(n_frames) if frames is None else frames:
            weights = self.votes * np.exp(
                -0.5 * ((t - frame) / (_SPREAD[0] * self.features.fps)) ** 2
            )
            plane = np.bincount(places.astype(int), weights, height * width).reshape(height, width)
            maps.append(gaussian_filter(plane.astype(np.float32), spread))
        return np.array(maps)

    def plot(self, ax: Any = None) -> Any:
        """Draw the heat over six frames: red for the label, blue against.

        Parameters
        ----------
        ax : Axes
            Where to draw; None makes a new figure.
        """
        times = np.quantile(self.features.positions[:, 0], (np.arange(_PANELS) + 0.5) / _PANELS)
        frames = np.clip(np.rint(times).astype(int), 0, self.features.shape[0] - 1)
        _, height, width = self.features.shape

        def tiled(pictures: NDArray[Any]) -> NDArray[Any]:
            return np.block([list(pictures[:_COLUMNS]), list(pictures[_COLUMNS:])])

        ax, heat = axes_or_new(ax, _SIZE), tiled(self.heat(frames))
        heat /= np.abs(heat).max() + 1e-30
        grey = tiled(self._pictures(frames))
        ax.imshow(grey, cmap="gray", vmin=0, vmax=255)
        ax.imshow(np.sign(heat), cmap="bwr", vmin=-1, vmax=1, alpha=0.7 * np.abs(heat) ** 0.7)
        for i, frame in enumerate(frames):
            corner = i % _COLUMNS * width + 3, i // _COLUMNS * height + 3
            box = {"facecolor": "white", "linewidth": 0, "pad": 1}
            ax.text(*corner, f"{frame / self.features.fps:.1f} s", va="top", size="small", bbox=box)
        ax.set_title(plain(f"Red speaks for “{self.label}”, blue against"), size="medium")
        ax.set_axis_off()
        choose_fonts(ax)
        return ax

    def _figure(self) -> Any:
        return self.plot(blank_figure(_SIZE).add_subplot()).figure

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write `plot` as a picture.

        Parameters
        ----------
        path : path-like
            Its suffix, such as ``.png`` or ``.pdf``, chooses the format.
        """
        save_figure(self._figure(), path, overwrite=overwrite)

    def __repr__(self) -> str:
        return f"Explanation({self.label!r}, from {len(self.votes)} features)"

    def _repr_png_(self) -> bytes:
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
        [0.5 / features.fps, *[1 / features.in_view().shape[1]] * 2]
    )  # a second is half a height
    centres, places = k_means(features.positions * scale, _PLACES)
    sampled = np.sort(np.random.default_rng(0).permutation(len(features))[:_MOST_FEATURES])
    sample = features.take(sampled)
    rests = [places[sampled] != place for place in range(len(centres))]
    # Each is made only when it is scored, so that they are never all in memory.
    others = [
        StoredFeatures(partial(sample.take, rest), int(rest.sum())) if rest.any() else sample
        for rest in rests
    ]
    scores = (model.sharpness_ or 1) * model.raw_scores([sample, *others])
    classes = model.moving_classes_.tolist()
    label = classes[scores[0].argmax()] if label is None else label
    check_choice("label", label, classes)
    column = classes.index(label)
    odds = scores[:, column] - logsumexp(np.delete(scores, column, axis=1), axis=1)
    votes = ((odds[0] - odds[1:]) / np.bincount(places))[places]
    if isinstance(clip, AnyFeatures):
        return Explanation(label, features, votes, None)
    clip = as_clip(clip)
    # Frames without a rate of their own are resampled from the usual one, as in extraction.
    clip = replace(clip, fps=clip.fps or DEFAULT_FPS) if isinstance(clip, Clip) else clip
    return Explanation(
        label, features, votes, clip if isinstance(clip, Clip | Video) else Video(clip)
    )

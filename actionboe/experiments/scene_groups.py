"""Finding the clips that share a scene, to stand in for groups where none are given."""

from itertools import dropwhile, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform

from actionboe.camera.borders import is_blank
from actionboe.camera.framing import reframed
from actionboe.core.arrays import Floats, Indices, unit_rows
from actionboe.core.errors import InputError
from actionboe.features.features import AnyFeatures
from actionboe.features.pretrained.scenes import brightened
from actionboe.video.live import Stream
from actionboe.video.reading import open_video
from actionboe.video.sharing import map_clips

MAX_CLIPS = 15_000  # their distances then take 2 GB
_THUMBNAIL = (24, 32)
_N_PICTURES, _FPS = 3, 2  # the first second is enough, and cheap to decode
_OPENING = 30 * _FPS  # pictures among which a blank lead-in must end
_BINS = np.array([8, 16, 16])  # of brightness, and of blue and red less brightness
_LUMA = np.array([0.299, 0.587, 0.114])
_LAYOUT_SHARE = 0.05  # of the distance; the rest is colour, which survives a moving camera
_SAME_SCENE = 0.4  # the most mean distance between the clips of two parts of one scene
# A scene that holds more of one class, or of all, would leave too little to train on.
_MOST_OF_ONE, _MOST_OF_ALL = 0.8, 0.4
_PART = 0.21  # a scene that all classes share gives none away, so it is cut into fifths or less


class Scenes(NamedTuple):
    """The scene of each clip, and whether some scene was too large to be held out whole."""

    numbers: Indices
    are_divided: bool


def find_scenes(clips: list[Any], labels: NDArray[Any]) -> Scenes | None:
    """Cluster clips by the colours and layout of their first pictures; None if they have none.

    The labels serve only to divide a scene that would leave too little to train on. A clip
    that cannot be looked at is a scene of its own.
    """
    if (count := sum(not isinstance(clip, AnyFeatures) for clip in clips)) > MAX_CLIPS:
        raise InputError(
            f"without groups or folds, at most {MAX_CLIPS:,} clips can be divided; got {count:,}"
        )
    looks = map_clips(_look, clips, "finding scenes")
    seen = np.flatnonzero([look is not None for look in looks])
    if len(seen) < 2:
        return None
    vectors = np.array([looks[i] for i in seen])
    distances = np.maximum(1 - squareform(vectors @ vectors.T, checks=False), 0)
    classes = np.unique(labels, return_inverse=True)[1]
    sizes, firsts, are_divided = np.bincount(classes), np.arange(len(clips)), False
    # Rounding keeps the last bits of the products, which vary with BLAS, from deciding ties.
    waiting = [(to_tree(linkage(distances.round(4), "average")), _MOST_OF_ALL)]
    while waiting:
        node, most = waiting.pop()
        if node.dist <= _SAME_SCENE:
            members = seen[node.pre_order()]
            shares = np.bincount(classes[members], minlength=len(sizes)) / sizes
            shares[sizes == 1] = 0  # no split can both train and test such a class
            if node.is_leaf() or (shares.max() <= _MOST_OF_ONE and shares.mean() <= most):
                firsts[members] = members.min()
                continue
            are_divided = True
            if shares.mean() > _MOST_OF_ALL:
                most = _PART
        waiting += [(node.left, most), (node.right, most)]
    return Scenes(np.unique(firsts, return_inverse=True)[1], are_divided)


def _look(clip: Any) -> Floats | None:
    """Describe a clip's scene by a vector of unit length."""
    if isinstance(clip, AnyFeatures | Stream):
        return None
    try:
        with open_video(clip) as source:
            opening = islice(reframed(source, clip, None, _FPS), _OPENING)  # without any bars
            thumbnails = (source.colour(picture, *_THUMBNAIL) for picture in opening)
            first = list(islice(dropwhile(is_blank, thumbnails), _N_PICTURES))
    except InputError:  # extraction will say what is wrong
        return None
    if not first:
        return None
    pictures = brightened(np.array(first))
    luma = pictures @ _LUMA
    colours = [luma / 256, *(0.5 + (pictures[..., i] - luma) / 200 for i in (2, 0))]
    # Grey lies on the bins' edges, so that a faint tint shows; pure grey is nudged to one side.
    bins = np.clip(np.reshape(colours, (3, -1)).T * _BINS + 1e-6, 0, _BINS - 1).astype(int)
    counts = np.bincount(np.ravel_multi_index(tuple(bins.T), tuple(_BINS)), minlength=_BINS.prod())
    layout = unit_rows((luma.mean(axis=0) - luma.mean()).ravel())
    parts = np.sqrt((1 - _LAYOUT_SHARE) * counts / counts.sum()), np.sqrt(_LAYOUT_SHARE) * layout
    return np.concatenate(parts, dtype=np.float32)

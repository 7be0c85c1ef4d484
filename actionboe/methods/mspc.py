"""MSPC-LC with LGSR: multiscale spatial position coding under a locality constraint."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from actionboe.classifiers.lgsr import LGSR, SRC, WindowClassifier, WindowVote
from actionboe.core.chains import Chain
from actionboe.core.errors import check_choice
from actionboe.encoding.pooling import RandomProjection, SubVolumes
from actionboe.encoding.position_coding import PositionCoder
from actionboe.methods.method import EXTRACTORS, Method

CLASSIFIERS: dict[str, type[WindowClassifier]] = {"lgsr": LGSR, "src": SRC, "knn": WindowVote}
_POINTS = {"body": "auto", "points_per_second": 200, "relative_threshold": 0.04}
_VOTE = {"classifier": "knn", "normalisation": "sum"}


class MSPCLGSR(Method):
    """Dollár points, oriented energies, codes of motion and body position, and LGSR.

    Parameters
    ----------
    coding, position_scales, position_unit, face_right, n_atoms, n_neighbours, locality, \
l1_penalty, dictionary_steps, n_components, max_points
        As in `PositionCoder`; locality coding over 500 atoms at four scales by default.
    window_frames, max_windows, pooling, normalisation, pyramid_levels
        As in `SubVolumes`; max pooling over 5, 10, 25 and 50 frames by default.
    n_projections : int or None, default=400
        The length of window vectors after `RandomProjection`. None keeps them whole.
    classifier : {"lgsr", "src", "knn"}, default="lgsr"
        `LGSR`, `SRC` or `WindowVote`.
    sparsity, criterion, class_atoms, max_class_windows, n_voters
        As in those.
    extractor : str or Extractor, default="dollar+stoe"
        A named pair of detector and descriptor also finds the body; see `InterestPoints`.
    height, fps, calibrate, skip_unreadable, random_state, cache, n_jobs
        As in `Method`.

    Attributes
    ----------
    baselines : dict
        The parameters of each system that the paper compares, as in
        ``MSPCLGSR(**MSPCLGSR.baselines["LLC"])``.

    References
    ----------
    "Multiscale spatial position coding under locality constraint for action recognition".
    """

    extractor: Any = "dollar+stoe"
    coding: str = PositionCoder.coding
    position_scales: float | Sequence[float] = PositionCoder.position_scales
    position_unit: float = PositionCoder.position_unit
    face_right: bool | str = PositionCoder.face_right
    n_atoms: int = PositionCoder.n_atoms
    n_neighbours: int = PositionCoder.n_neighbours
    locality: float = PositionCoder.locality
    l1_penalty: float = PositionCoder.l1_penalty
    dictionary_steps: int = PositionCoder.dictionary_steps
    n_components: int | None = PositionCoder.n_components
    max_points: int = PositionCoder.max_points
    window_frames: int | Sequence[int] = SubVolumes.window_frames
    max_windows: int = SubVolumes.max_windows
    pooling: str = SubVolumes.pooling
    normalisation: str = SubVolumes.normalisation
    pyramid_levels: int = SubVolumes.pyramid_levels
    n_projections: int | None = RandomProjection.n_projections
    classifier: str = "lgsr"
    sparsity: float | str = LGSR.sparsity
    criterion: str = LGSR.criterion
    class_atoms: int = LGSR.class_atoms
    max_class_windows: int = LGSR.max_class_windows
    n_voters: int = WindowVote.n_voters

    named_parts = {
        "extractor": {
            name: partial(make, **_POINTS) if "+" in name else make
            for name, make in EXTRACTORS.items()
        }
    }
    baselines: ClassVar[dict[str, dict[str, Any]]] = {
        "VQ": {**_VOTE, "coding": "vq", "position_scales": 0, "pooling": "sum"},
        "SC": {**_VOTE, "coding": "sparse", "position_scales": 0},
        "LLC": {**_VOTE, "coding": "llc", "position_scales": 0, "n_neighbours": 5},
        "StC": {**_VOTE, "coding": "vq", "position_scales": 0.05, "pooling": "sum"},
        "LSC": {**_VOTE, "position_scales": 0.05},
        "SPM": {**_VOTE, "coding": "llc", "position_scales": 0, "n_neighbours": 5}
        | {"pyramid_levels": 4},
        "MSPC-LC": _VOTE,
        "MSPC-LC+SRC": {"classifier": "src"},
        "MSPC-LC+LGSR": {},
    }

    def learned_stages(self) -> Chain:
        check_choice("classifier", self.classifier, CLASSIFIERS)
        stages: list[tuple[str, Any]] = [
            ("codes", self.build(PositionCoder)),
            ("windows", self.build(SubVolumes)),
        ]
        if self.n_projections is not None:
            stages.append(("projection", self.build(RandomProjection)))
        return [*stages, ("classifier", self.build(CLASSIFIERS[self.classifier]))]

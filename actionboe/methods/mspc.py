"""MSPC-LC with LGSR: multiscale spatial position coding under a locality constraint."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from actionboe.classifiers.lgsr import LGSR, SRC, WindowClassifier, WindowVote
from actionboe.core.chains import Chain
from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_choice
from actionboe.encoding.pooling import RandomProjection, SubVolumes
from actionboe.encoding.position_coding import PositionCoder
from actionboe.methods.method import EXTRACTORS, Method

CLASSIFIERS: dict[str, type[WindowClassifier]] = {"lgsr": LGSR, "src": SRC, "knn": WindowVote}
_POINTS = {"height": 120, "body": "auto", "points_per_second": 200, "relative_threshold": 0.04}
_VOTE = {"classifier": "knn", "normalisation": "sum"}


@borrows(PositionCoder, SubVolumes, LGSR, WindowVote)
class MSPCLGSR(Method):
    """Dollár points, oriented energies, codes of motion and body position, and LGSR.

    The stages follow the paper's section 3.1.

    Parameters
    ----------
    n_projections : int or None, default=400
        The length of window vectors after `RandomProjection`. None keeps them whole.
    classifier : {"lgsr", "src", "knn"}, default="lgsr"
        `LGSR`, `SRC` or `WindowVote`.
    extractor : str or Extractor, default="dollar+stoe"
        A named pair of detector and descriptor also finds the body, and works at a height of 120.
        To change one part and keep the rest, use
        ``set_params(extractor__detector=function)``.
    random_state : int or None
        Seeds every stage.

    Attributes
    ----------
    baselines : dict
        The parameters of each system that the paper compares, as in
        ``MSPCLGSR(**MSPCLGSR.baselines["LLC"])``.

    Examples
    --------
    >>> def root_mean_square(codes):
    ...     return np.sqrt((codes**2).mean(axis=0))
    >>> model = ab.MSPCLGSR(n_atoms=20, pooling=root_mean_square, calibrate=False)
    >>> len(model.fit(ab.demo_dataset()).stages_["codes"].codebooks_)
    4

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
    locality_weights: Any = PositionCoder.locality_weights
    l1_penalty: float = PositionCoder.l1_penalty
    dictionary_steps: int = PositionCoder.dictionary_steps
    n_components: int | None = PositionCoder.n_components
    max_points: int = PositionCoder.max_points
    window_frames: int | Sequence[int] = SubVolumes.window_frames
    max_windows: int = SubVolumes.max_windows
    pooling: Any = SubVolumes.pooling
    normalisation: str = SubVolumes.normalisation
    pyramid_levels: int = SubVolumes.pyramid_levels
    n_projections: int | None = RandomProjection.n_projections
    classifier: str = "lgsr"
    sparsity: float | str = LGSR.sparsity
    criterion: Any = "min_re"
    block_weights: Any = LGSR.block_weights
    class_atoms: int = LGSR.class_atoms
    balance: bool = LGSR.balance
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
        "StC": {**_VOTE, "coding": "vq", "pooling": "sum"},
        "LSC": _VOTE,
        "SPM": {**_VOTE, "coding": "llc", "position_scales": 0, "n_neighbours": 5}
        | {"pyramid_levels": 4},
        "MSPC-LC": _VOTE,
        "MSPC-LC+SRC": {"classifier": "src", "criterion": "max_wire"},
        "MSPC-LC+LGSR": {"criterion": "max_wire", "balance": False},
    }

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        super()._upgrade(version, parameters, learned)
        parameters["balance"] = False

    def learned_stages(self) -> Chain:
        check_choice("classifier", self.classifier, CLASSIFIERS)
        if self.classifier == "knn" and (callable(self.criterion) or self.block_weights):
            raise InputError('classifier="knn" has no use for a criterion or for block_weights')
        stages: list[tuple[str, Any]] = [
            ("codes", self.build(PositionCoder)),
            ("windows", self.build(SubVolumes)),
        ]
        if self.n_projections is not None:
            stages.append(("projection", self.build(RandomProjection)))
        return [*stages, ("classifier", self.build(CLASSIFIERS[self.classifier]))]

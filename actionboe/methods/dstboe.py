"""D-STBoE, the dynamic spatio-temporal bag of expressions."""

from typing import Any

from actionboe.classifiers.ecoc import ECOCSVM
from actionboe.core.chains import Chain
from actionboe.core.docstrings import borrows
from actionboe.encoding.codebook import Codebook
from actionboe.encoding.expressions import Expressions, RootFrequencies
from actionboe.encoding.pca import RootPCA
from actionboe.methods.method import Method


@borrows(Codebook, Expressions, ECOCSVM)
class DSTBoE(Method):
    """Harris3D points, 3D SIFT, class-specific words, expressions and an SVM.

    The stages follow the paper's Algorithm 1.

    Parameters
    ----------
    n_components : int or None, default=256
        The length of descriptors after `RootPCA`. None keeps the paper's raw descriptors.
    random_state : int or None
        Seeds every stage.

    Examples
    --------
    >>> def ball(words, points):
    ...     return np.linalg.norm(words[:, None] - points, axis=2) < 10
    >>> data = ab.demo_dataset()
    >>> model = ab.DSTBoE(n_words=20, neighbours=ball, calibrate=False).fit(data)
    >>> model.stages_["expressions"].anchors_.shape[1]
    3

    References
    ----------
    S. Nazir, M. H. Yousaf, J.-C. Nebel and S. A. Velastin, "Dynamic spatio-temporal bag of
    expressions (D-STBoE) model for human action recognition", Sensors 19(12), 2019.
    """

    n_components: int | None = RootPCA.n_components
    n_words: int = Codebook.n_words
    class_specific: bool = Codebook.class_specific
    max_points: int = Codebook.max_points
    neighbours: Any = Expressions.neighbours
    cube_size: float = Expressions.cube_size
    unit: str = Expressions.unit
    anchor: str = Expressions.anchor
    position_weight: float = Expressions.position_weight
    assignment: Any = Expressions.assignment
    n_shared: int = Expressions.n_shared
    softness: float = Expressions.softness
    mirror_weight: float | str = Expressions.mirror_weight
    kernel: str = ECOCSVM.kernel
    coding: str = ECOCSVM.coding
    C: float = ECOCSVM.C
    gamma: float | None = ECOCSVM.gamma
    balance: bool = ECOCSVM.balance

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        super()._upgrade(version, parameters, learned)
        parameters |= {"mirror_weight": 0.0, "balance": False}

    def learned_stages(self) -> Chain:
        reduction = [] if self.n_components is None else [("reduction", self.build(RootPCA))]
        return [
            *reduction,
            ("words", self.build(Codebook)),
            ("expressions", self.build(Expressions)),
            ("frequencies", RootFrequencies()),
            ("svm", self.build(ECOCSVM)),
        ]

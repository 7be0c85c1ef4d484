"""D-STBoE, the dynamic spatio-temporal bag of expressions."""

from actionboe.classifiers.ecoc import ECOCSVM
from actionboe.core.chains import Chain
from actionboe.encoding.codebook import Codebook
from actionboe.encoding.expressions import Expressions, RootFrequencies
from actionboe.encoding.pca import RootPCA
from actionboe.methods.method import Method


class DSTBoE(Method):
    """Harris3D points, 3D SIFT, class-specific words, expressions and an SVM.

    Parameters
    ----------
    n_components : int or None, default=256
        The length of descriptors after `RootPCA`. None keeps the paper's raw descriptors.
    n_words, class_specific, max_points
        As in `Codebook`; 300 words for each class by default.
    neighbours, cube_size, unit, anchor, position_weight
        As in `Expressions`; cubes of side 5 by default. ``neighbours=0`` is the plain bag of
        words, and any other number is BoE.
    kernel, coding, C, gamma
        As in `ECOCSVM`; Gaussian and one-vs-all by default.
    extractor, height, fps, calibrate, skip_unreadable, random_state, cache, n_jobs
        As in `Method`.

    References
    ----------
    S. Nazir, M. H. Yousaf, J.-C. Nebel and S. A. Velastin, "Dynamic spatio-temporal bag of
    expressions (D-STBoE) model for human action recognition", Sensors 19(12), 2019.
    """

    n_components: int | None = RootPCA.n_components
    n_words: int = Codebook.n_words
    class_specific: bool = Codebook.class_specific
    max_points: int = Codebook.max_points
    neighbours: str | int = Expressions.neighbours
    cube_size: float = Expressions.cube_size
    unit: str = Expressions.unit
    anchor: str = Expressions.anchor
    position_weight: float = Expressions.position_weight
    kernel: str = ECOCSVM.kernel
    coding: str = ECOCSVM.coding
    C: float = ECOCSVM.C
    gamma: float | None = ECOCSVM.gamma

    def learned_stages(self) -> Chain:
        reduction = [] if self.n_components is None else [("reduction", self.build(RootPCA))]
        return [
            *reduction,
            ("words", self.build(Codebook)),
            ("expressions", self.build(Expressions)),
            ("frequencies", RootFrequencies()),
            ("svm", self.build(ECOCSVM)),
        ]

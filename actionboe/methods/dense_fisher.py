"""DenseFisher, the default method."""

from typing import Any

from actionboe.classifiers.linear import LinearClassifier
from actionboe.core.chains import Chain
from actionboe.encoding.fisher import FisherVectors
from actionboe.methods.method import Method


class DenseFisher(Method):
    """Dense motion and gradient histograms, Fisher vectors and a linear classifier.

    Parameters
    ----------
    n_gaussians, n_components, position_weight, power, mirror
        As in `FisherVectors`.
    alpha
        As in `LinearClassifier`.
    extractor, backbone, height, fps, calibrate, skip_unreadable, random_state, cache, n_jobs
        As in `Method`; the extractor is `DenseFeatures` by default.
    """

    extractor: Any = "dense"
    n_gaussians: int = FisherVectors.n_gaussians
    n_components: int = FisherVectors.n_components
    position_weight: float = FisherVectors.position_weight
    power: float = FisherVectors.power
    mirror: bool = FisherVectors.mirror
    alpha: float = LinearClassifier.alpha

    def learned_stages(self) -> Chain:
        return [("fisher", self.build(FisherVectors)), ("linear", self.build(LinearClassifier))]

"""DenseFisher, the default method."""

from typing import Any

from actionboe.classifiers.linear import LinearClassifier
from actionboe.core.chains import Chain
from actionboe.core.docstrings import borrows
from actionboe.encoding.fisher import FisherVectors
from actionboe.methods.method import Method


@borrows(FisherVectors, LinearClassifier)
class DenseFisher(Method):
    """Dense motion and gradient histograms, Fisher vectors and a linear classifier.

    This is the default method. It needs no boxes and no pretrained model.

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=("wave", "jump"))
    >>> model = ab.DenseFisher(height=60).fit(data.subset(range(6)))
    >>> model.score(data.clips[6:], data.labels[6:])
    1.0
    """

    extractor: Any = "dense"
    n_gaussians: int | None = FisherVectors.n_gaussians
    n_components: int = FisherVectors.n_components
    position_weight: float = FisherVectors.position_weight
    power: float = FisherVectors.power
    mirror: bool = FisherVectors.mirror
    movement: bool = FisherVectors.movement
    alpha: float = LinearClassifier.alpha
    balance: bool = LinearClassifier.balance

    @classmethod
    def _upgrade(cls, version: int, parameters: dict[str, Any], learned: dict[str, Any]) -> None:
        super()._upgrade(version, parameters, learned)
        if version < 2:
            parameters |= {"movement": False, "balance": False}

    def learned_stages(self) -> Chain:
        return [("fisher", self.build(FisherVectors)), ("linear", self.build(LinearClassifier))]

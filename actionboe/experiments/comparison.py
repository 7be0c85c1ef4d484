"""Whether one result is really better than another: a paired test over groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from actionboe.core.errors import InputError
from actionboe.experiments.tallies import Tally, tally


@dataclass(frozen=True, repr=False)
class Comparison:
    """The outcome of `compare`.

    Attributes
    ----------
    difference : float
        The first score less the second, each from 0 to 1.
    interval : tuple of float
        The 95 % interval of `difference`. It leaves out 0 exactly when `p_value` is under 0.05.
    p_value : float
        The chance of so large a difference, either way, between methods that are equally good.
    scores : tuple of float
        The two scores.
    measure : {"mean class accuracy", "event F1"}
        What the scores are.
    n_units : int
        How many independent observations the test had.
    unit : {"groups", "clips", "stretches"}
        What those were.
    """

    difference: float
    interval: tuple[float, float]
    p_value: float
    scores: tuple[float, float]
    measure: str
    n_units: int
    unit: str

    def __repr__(self) -> str:
        first, second, low, high = 100 * np.array([*self.scores, *self.interval])
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        return (
            f"{self.measure} {first:.1f} against {second:.1f} %: "
            f"{100 * self.difference:+.1f} points (95 % interval {low:+.1f} to {high:+.1f}), "
            f"{chance} over {self.n_units} {self.unit}"
        )


def compare(a: Any, b: Any) -> Comparison:
    """Test whether two results on the same folds differ by more than chance.

    The difference in score is a sum of what each group contributes, and this is Student's t-test
    on those contributions. So clips of one person or source count as one observation. Data with
    no groups, or only one, are tested over their clips or stretches.

    Parameters
    ----------
    a, b : Evaluation, DetectionEvaluation, or rows of a SweepResult
        Classification is compared by mean class accuracy, and detection by event F1. From a
        sweep, give one row (``result.iloc[0]``) or the rows of one setting, whose seeds are
        averaged (``result[result["n_words"] == 50]``).

    Returns
    -------
    Comparison
        With ``difference`` (`a` less `b`), ``interval`` and ``p_value``.

    Raises
    ------
    InputError
        If the results are not of the same clips, labels, groups and folds.

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=["bend", "jump"], seconds=1.2)
    >>> result = ab.sweep(ab.DSTBoE(n_words=10, n_components=8), data, {"cube_size": [5, 20]})
    >>> test = ab.compare(result.iloc[1], result.iloc[0])
    >>> test.interval[0] <= test.difference <= test.interval[1], test.n_units
    (True, 4)
    """
    first, second = tally(a), tally(b)
    _check_paired(first, second)
    return paired_test(first, second)


def _check_paired(a: Tally, b: Tally) -> None:
    if a.measure != b.measure:
        raise InputError(f"cannot compare {a.measure} with {b.measure}")
    for part, values in a.tested.items():
        if values != b.tested[part]:
            raise InputError(
                f"a paired test needs results on the same folds, and these differ in their {part} "
                f"({a.protocol}, against {b.protocol}). Evaluate both on the same data, "
                "with the same n_folds and random_state"
            )
    if len(a.gained) < 2:
        raise InputError("a paired test needs at least two groups, clips or recordings")


def paired_test(a: Tally, b: Tally) -> Comparison:
    """Apply Student's t-test to each group's part in the difference between two scores."""
    # Measuring each group from the common score allows for detectors that report unequal numbers.
    common, difference, count = (a.score + b.score) / 2, a.score - b.score, len(a.gained)
    mine, theirs = ((t.gained - common * t.possible) / t.possible.sum() for t in (a, b))
    # Whole counts can agree in every group by luck, so allow for two clips going opposite ways.
    variance = max(count * np.var(mine - theirs, ddof=1), a.step**2 + b.step**2)
    error, freedom = np.sqrt(variance), count - 1
    low, high = np.clip(difference + error * stdtrit(freedom, [0.025, 0.975]), -1, 1).tolist()
    p_value = float(2 * stdtr(freedom, -abs(difference) / error))
    return Comparison(
        difference, (low, high), p_value, (a.score, b.score), a.measure, count, a.unit
    )

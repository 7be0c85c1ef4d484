"""Made-up results of two methods whose true difference is known.

``python tests/equal_pairs.py docs/img/paired_test.png`` draws how often `compare` is misled.
"""

import sys

import numpy as np

import actionboe as ab
from actionboe.core.drawing import COLOURS, add_legend, blank_figure, tidy_axes
from actionboe.experiments.comparison import paired_test
from actionboe.experiments.tallies import Tally


def evaluation(right, labels, groups=None, folds=None):
    """A result that labelled the clips in `right` rightly, and gave the others no label."""
    groups = [None] * len(right) if groups is None else np.asarray(groups).tolist()
    rows = [
        {"path": f"clip {i}", "label": label, "predicted": label if is_right else None}
        | {"group": groups[i], "fold": groups[i] or 0 if folds is None else folds[i]}
        for i, (is_right, label) in enumerate(zip(right, np.asarray(labels).tolist(), strict=True))
    ]
    classes = np.unique(labels).tolist()
    score = np.mean([np.mean(np.asarray(right)[np.asarray(labels) == c]) for c in classes])
    interval = max(score - 0.1, 0), min(score + 0.1, 1)
    return ab.Evaluation(score, interval, "folds", "M", {}, 0, {}, {}, classes, [], rows)


def outcomes(rng, sizes, spread, lead=0.0):
    """Which clips two methods get right, and each clip's group.

    Groups and clips are hard for both. `spread` is how far a group suits one method by chance,
    and `lead` how far the first is truly ahead, both in log odds.
    """
    groups = np.repeat(np.arange(len(sizes)), sizes)
    ease = 1.5 + rng.normal(size=len(sizes))[groups] + rng.normal(size=len(groups))
    odds = ease + spread * rng.normal(size=(2, len(sizes)))[:, groups] + [[lead], [0]]
    return rng.logistic(size=odds.shape) < odds, groups


def _tally(gained, possible, step):
    return Tally("", gained, possible, step, "")


def clips(rng, n_groups, spread=0.7, is_even=True, by_group=True):
    sizes = np.full(n_groups, 20) if is_even else rng.geometric(1 / 20, n_groups)
    right, groups = outcomes(rng, sizes, spread)
    units = groups if by_group else np.arange(len(groups))
    return [_tally(np.bincount(units, r), np.bincount(units), 1 / len(units)) for r in right]


def bouts(rng, n_groups):
    sizes = rng.geometric(1 / 15, n_groups)
    hit, groups = outcomes(rng, sizes, 0.7)
    hits = [np.bincount(groups, each) for each in hit]
    totals = [sizes + each + rng.poisson(0.3 * sizes) for each in hits]
    return [_tally(2 * h, n, 2 / n.sum()) for h, n in zip(hits, totals, strict=True)]


CASES = {
    "groups of 20 clips": clips,
    "unequal groups": lambda rng, n: clips(rng, n, is_even=False),
    "groups that do not matter": lambda rng, n: clips(rng, n, spread=0),
    "detection, unequal groups": bouts,
    "a test that ignores the groups": lambda rng, n: clips(rng, n, by_group=False),
}


def rejected(case, n_groups, n_pairs):
    rng = np.random.default_rng(n_groups)
    pairs = (CASES[case](rng, n_groups) for _ in range(n_pairs))
    return np.mean([paired_test(*pair).p_value < 0.05 for pair in pairs])


def main(path):
    ax, counts, lines = blank_figure((6.3, 3)).add_subplot(), [3, 5, 9, 18, 44, 100], []
    for case, colour, marker in zip(CASES, COLOURS, "osD^x", strict=False):
        rates = [100 * rejected(case, count, 4000) for count in counts]
        lines += ax.semilogx(counts, rates, color=colour, marker=marker, ms=4)
        print(case, np.round(rates, 1))
    ax.axhline(5, color="black", lw=0.8, ls="--")
    ax.set(xticks=counts, xticklabels=counts, ylim=0)
    ax.minorticks_off()
    tidy_axes(ax, "groups", "equal pairs with p < 0.05 (%)")
    add_legend(ax, lines, list(CASES))
    ab.save_figure(ax, path, dpi=150)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Finding a rare class: ``python benchmarks/rare_class.py DATA [--method NAME]``.

Each class in turn gets 3 training clips against 36 of every other, in one of the data's own folds.
The other classes are compared with a model that also had 36 clips of that class.
"""

from typing import Any

import numpy as np

from actionboe.experiments.protocol import Protocol
from few_clips import arguments, draw, outcomes

RARE, COMMON = 3, 36


def main(protocol: Protocol, method: Any) -> None:
    classes, y = np.unique(protocol.labels, return_inverse=True)
    rng = np.random.default_rng(0)
    even = [(draw(train, y, [COMMON] * len(classes), rng), test) for train, test in protocol.splits]
    fold_of, uneven = np.arange(len(classes)) % len(even), []
    for rare, fold in enumerate(fold_of):
        train, test = even[fold]
        uneven.append((np.delete(train, np.flatnonzero(y[train] == rare)[RARE:]), test))
    results = outcomes(method, protocol, even + uneven)
    found, rest, before = [], [], []
    for rare, (truth, right) in enumerate(results[len(even) :]):
        found.extend(right[truth == rare])
        rest.extend(right[truth != rare])
        before.extend(results[fold_of[rare]][1][truth != rare])
    print(
        f"found {np.mean(found):.1%} of {len(found)} rare clips; the others {np.mean(rest):.1%}, "
        f"against {np.mean(before):.1%} with no rare class"
    )


if __name__ == "__main__":
    main(*arguments(__doc__))

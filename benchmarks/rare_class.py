"""Finding a rare class: ``python benchmarks/rare_class.py DATA [--method NAME]``.

Each class in turn gets 3 training clips against 36 of every other, in each of the data's own folds.
The three are drawn at random, and then again from one group, which is harder.
The other classes are compared with a model that also had 36 clips of that class.
"""

import itertools
from typing import Any

import numpy as np

from actionboe.experiments.protocol import Protocol
from few_clips import arguments, draw, outcomes

RARE, COMMON = 3, 36


def main(protocol: Protocol, method: Any) -> None:
    classes, y = np.unique(protocol.labels, return_inverse=True)
    rng = np.random.default_rng(0)
    even = [(draw(train, y, [COMMON] * len(classes), rng), test) for train, test in protocol.splits]
    plain = outcomes(method, protocol, even)
    cases = list(itertools.product(range(len(classes)), range(len(even))))
    for name, is_one_group in (("at random", False), ("from one group", True)):
        uneven = []
        for rare, fold in cases:
            train, test = even[fold]
            few = train[y[train] == rare]
            if is_one_group:
                whole = protocol.splits[fold][0]
                few = whole[
                    (y[whole] == rare) & (protocol.groups[whole] == protocol.groups[few[0]])
                ]
            uneven.append((np.r_[train[y[train] != rare], few[:RARE]], test))
        found, rest, before = [], [], []
        results = outcomes(method, protocol, uneven)
        for (rare, fold), (truth, right) in zip(cases, results, strict=True):
            found.extend(right[truth == rare])
            rest.extend(right[truth != rare])
            before.extend(plain[fold][1][truth != rare])
        print(
            f"{name}: found {np.mean(found):.1%} of {len(found)} rare clips; the others "
            f"{np.mean(rest):.1%}, against {np.mean(before):.1%} with no rare class",
            flush=True,
        )


if __name__ == "__main__":
    main(*arguments(__doc__))

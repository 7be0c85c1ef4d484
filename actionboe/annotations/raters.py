"""Telling apart several scorings of one video, which pooled would double every bout."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

from actionboe.annotations.intervals import REMARKS, Interval
from actionboe.core.errors import InputError
from actionboe.core.summaries import name_some
from actionboe.data.spans import Span, parts_within

_KNOWN = ("path", "label", "start", "end", "duration", "score", *REMARKS)
_POINT_SLACK = 0.5  # seconds by which a rater may miss a point event


def chosen(intervals: list[Interval], raters: Sequence[str]) -> list[Interval]:
    """Keep the intervals of these observations, raters or tiers or, failing those, tables."""
    kept = {i for rater in raters for i in _named(intervals, str(rater).casefold())}
    # What a table says of the whole video holds for each of its tiers.
    scorings = {intervals[i].scoring for i in kept}
    return [
        interval
        for i, interval in enumerate(intervals)
        if i in kept or (interval.scoring in scorings and not interval.tier)
    ]


def _named(intervals: list[Interval], rater: str) -> list[int]:
    """Find the intervals that have this name or, if none has, that have it in theirs."""
    for matches in (operator.eq, operator.contains):
        for names in (_names, _table_names):
            found = [any(matches(name.casefold(), rater) for name in names(i)) for i in intervals]
            if any(found):
                return [i for i, is_found in enumerate(found) if is_found]
    known = sorted({name for i in intervals for name in _names(i) or _table_names(i)})
    raise InputError(
        f"no observation, rater, tier or table is named {rater!r}: {name_some(known, 12)}"
    )


def _names(interval: Interval) -> list[str]:
    return list(filter(None, (*interval.rater, interval.tier)))


def _table_names(interval: Interval) -> list[str]:
    sheet = interval.row.table.sheet
    return list(filter(None, (sheet.name, sheet.path.stem)))


def refuse_doubles(
    video: str, bouts: Iterable[Interval], ranges: dict[tuple[object, ...], list[Span]]
) -> None:
    """Refuse two scorings of one behaviour of one subject over the same time.

    Those of different behaviours, subjects or stretches complete each other, and exact copies do
    no harm. `ranges` has the time that each scoring covers.
    """
    by_label: dict[str, dict[object, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    passes: dict[object, list[Interval]] = defaultdict(list)
    for bout in bouts:
        by_label[bout.label][bout.scoring, bout.tier, bout.subject].append(bout)
        passes[bout.scoring, bout.tier, bout.subject].append(bout)
    covers = {key: _cover(own, ranges[own[0].scoring]) for key, own in passes.items()}
    for label, scorings in by_label.items():
        for own in scorings.values():
            _refuse_twins(video, own)
        if len({(own[0].scoring, own[0].tier) for own in scorings.values()}) == 1:
            continue
        covered = [(own, covers[key]) for key, own in scorings.items()]
        for (one, first), (other, second) in combinations(covered, 2):
            a, b = one[0], other[0]
            if (a.scoring, a.tier) == (b.scoring, b.tier) or "" != a.subject != b.subject != "":
                continue
            is_copy = {(i.start, i.end) for i in one} == {(i.start, i.end) for i in other}
            if not is_copy and any(parts_within(*span, second) for span in first):
                fix = ", or make each a region" if a.tier or b.tier else ""
                raise b.row.error(
                    f"{_described(a, b)} and {_described(b, a)} both score {label} in {video}, as "
                    f"two raters would; pooling doubles the bouts, so choose one with --rater{fix}"
                )


def _refuse_twins(video: str, bouts: list[Interval]) -> None:
    """Refuse one bout scored twice, where a column that we do not know tells the rows apart."""
    for a, b in pairwise(sorted(bouts, key=lambda bout: bout.start)):
        is_twin = 2 * (min(a.end, b.end) - b.start) > max(a.end, b.end) - a.start
        if not is_twin or (a.start, a.end) == (b.start, b.end) or a.has_ethogram:
            continue
        table = a.row.table
        known = {i for name, i in table.columns.items() if name in _KNOWN}
        for i, (one, other) in enumerate(zip(a.row.cells, b.row.cells, strict=False)):
            if (
                i not in known
                and one != other
                and all(re.search(r"[^\W\d]", c) for c in (one, other))
            ):
                heading = table.header[i]
                raise b.row.error(
                    f"scores the same {b.label} in {video} as row {a.row.line}, for another "
                    f"{heading}; pooling doubles the bouts, so say what that column holds, with "
                    f"--columns 'rater={heading}' or 'subject={heading}'"
                )


def _cover(bouts: list[Interval], scored: list[Span]) -> list[Span]:
    slack = _POINT_SLACK if all(bout.start == bout.end for bout in bouts) else 0
    first, last = min(bout.start for bout in bouts), max(bout.end for bout in bouts)
    return parts_within(first - slack, last + slack, scored)


def _described(interval: Interval, other: Interval) -> str:
    theirs = _names(other) + _table_names(other)
    own = [name for name in _names(interval) + _table_names(interval) if name not in theirs]
    return repr(own[0]) if own else str(interval.row.table.sheet)

"""Telling apart several scorings of one video, which pooled would double every bout."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from actionboe.annotations.intervals import Interval
from actionboe.core.errors import InputError
from actionboe.core.summaries import name_some
from actionboe.data.spans import Span, parts_within

_POINT_SLACK = 0.5  # seconds by which a rater may miss a point event


def chosen(intervals: list[Interval], raters: Sequence[str]) -> list[Interval]:
    """Keep the scorings that have one of these names or, if none has, that have it in theirs."""
    names = {name for interval in intervals for name in _names(interval)}
    wanted = set()
    for rater in (str(rater).casefold() for rater in raters):
        found = {name for name in names if name.casefold() == rater}
        found = found or {name for name in names if rater in name.casefold()}
        if not found:
            known = name_some(sorted(names), 12)
            raise InputError(f"no observation, rater, tier or table is named {rater!r}: {known}")
        wanted |= found
    kept = [bool(wanted.intersection(_names(interval))) for interval in intervals]
    # What a table says of the whole video holds for each of its tiers.
    scorings = {i.scoring for i, is_kept in zip(intervals, kept, strict=True) if is_kept}
    return [
        i
        for i, k in zip(intervals, kept, strict=True)
        if k or (i.scoring in scorings and not i.tier)
    ]


def _names(interval: Interval) -> list[str]:
    sheet = interval.row.table.sheet
    own = list(filter(None, (*interval.rater, interval.tier)))
    return own or [sheet.name or sheet.path.stem]


def refuse_doubles(
    video: str, bouts: Iterable[Interval], ranges: dict[tuple[object, ...], list[Span]]
) -> None:
    """Refuse two scorings of one behaviour of one subject over the same time.

    Those of different behaviours, subjects or stretches complete each other, and exact copies do
    no harm. `ranges` has the time that each scoring covers.
    """
    by_label: dict[str, dict[object, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for bout in bouts:
        by_label[bout.label][bout.scoring, bout.tier, bout.subject].append(bout)
    for label, scorings in by_label.items():
        if len({(own[0].scoring, own[0].tier) for own in scorings.values()}) == 1:
            continue
        covers = [(own, _cover(own, ranges[own[0].scoring])) for own in scorings.values()]
        for (one, first), (other, second) in combinations(covers, 2):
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


def _cover(bouts: list[Interval], scored: list[Span]) -> list[Span]:
    slack = _POINT_SLACK if all(bout.start == bout.end for bout in bouts) else 0
    first, last = min(bout.start for bout in bouts), max(bout.end for bout in bouts)
    return parts_within(first - slack, last + slack, scored)


def _described(interval: Interval, other: Interval) -> str:
    own = [name for name in _names(interval) if name not in _names(other)]
    return repr(own[0]) if own else str(interval.row.table.sheet)

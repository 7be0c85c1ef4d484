"""Windows, bout decoding and detection metrics, against slow and obvious twins."""

from types import SimpleNamespace

import numpy as np
import pytest

from actionboe import Bout, Features, FisherVectors
from actionboe.data.spans import union, without
from actionboe.detection.footage import Stretch, inner_folds
from actionboe.detection.lone_windows import LoneWindows
from actionboe.detection.scoring import match, measure, shared_seconds
from actionboe.detection.settings import best_threshold
from actionboe.detection.windows import Grid, sections


def random_spans(rng, most):
    starts = rng.integers(0, 60, rng.integers(most))
    return np.column_stack([starts, starts + rng.integers(1, 15, len(starts))]).astype(float)


def seconds_in(spans):
    return {t for start, end in spans.astype(int) for t in range(start, end)}


@pytest.mark.parametrize("seed", range(40))
def test_matching_and_shared_time_agree_with_counting_seconds(seed):
    rng = np.random.default_rng(seed)
    found, truth = random_spans(rng, 12), random_spans(rng, 12)
    assert seconds_in(union(found)) == seconds_in(found)
    assert shared_seconds(found, truth) == len(seconds_in(found) & seconds_in(truth))
    assert seconds_in(without(found, truth)) == seconds_in(found) - seconds_in(truth)
    for overlap, hits in zip((0.1, 0.5), match(found, truth, (0.1, 0.5)), strict=True):
        free, expected = [seconds_in(span[None]) for span in truth], []
        for mine in (seconds_in(span[None]) for span in found):
            ratios = [len(mine & true) / len(mine | true) for true in free]
            expected.append(max(ratios, default=0) >= overlap)
            if expected[-1]:
                free.pop(int(np.argmax(ratios)))
        assert hits.tolist() == expected


def test_a_worked_example():
    truth = [[Bout(0, 2, "a"), Bout(10, 12, "a")], [Bout(5, 5, "peck")]]
    found = [
        [Bout(0, 1.5, "a", 0.7), Bout(5, 5, "peck", 0.9)],  # the peck is in the other recording
        [Bout(10, 12, "a", 0.8), Bout(5.5, 5.5, "peck", 0.95)],
    ]
    result = measure(found, truth, 1800)
    assert (result["event_precision"], result["event_recall"]) == (2 / 4, 2 / 3)
    assert result["event_f1"] == 4 / 7
    assert result["frame_f1"] == 2 * 1.5 / 7.5
    assert result["false_alarms_per_hour"] == 4
    assert result["average_precision"]["0.5"] == (0.25 + 1) / 2
    assert result["average_precision"]["0.9"] == 0
    assert measure([[]], [[]], 60)["event_f1"] is None


def cut_curve(values, size, end, **settings):
    model = LoneWindows(Grid(2, 1, 1), None, np.eye(1, dtype=bool))
    tables = np.split(np.array(values)[:, None], range(size, len(values), size))
    found = model.find(tables, [{"threshold": 0.5, "smoothing": 0} | settings], lambda: end)
    return np.reshape([bout[1:] for bout in found], (-1, 4))


def test_a_lone_windows_bout_lasts_while_it_is_above_even_odds():
    values = [0.9, 0.9, 0.1, 0, 0.4, 0, 0, 1, 1, 0, 0, 0.8]
    expected = [(0, 1.5, 0.9, 1 / 3), (6.5, 8.5, 1, 7.5), (10.625, 11.5, 0.8, 11.25)]
    np.testing.assert_allclose(cut_curve(values, 99, 11.5), expected)
    assert len(cut_curve(values, 99, 11.5, threshold=0.3)) == 4
    assert len(cut_curve(values, 99, 11.5, smoothing=1e4)) == 0


@pytest.mark.parametrize("seed", range(10))
def test_lone_windows_give_the_same_bouts_however_they_arrive(seed):
    values = np.random.default_rng(seed).random(80)
    whole, piecemeal = (
        cut_curve(values, size, 79.5, smoothing=seed) for size in (80, 1 + seed % 3)
    )
    np.testing.assert_allclose(piecemeal, whole)


def test_a_threshold_rises_over_many_false_alarms_but_not_over_one():
    truth = [Bout(t, t + 2, "a", 0.85) for t in range(0, 200, 10)]
    false = [Bout(t, t + 2, "a", 0.65) for t in range(5, 200, 10)]
    assert 0.65 < best_threshold([truth + false], [truth], "a") <= 0.85
    assert best_threshold([truth + false[:1]], [truth], "a") < 0.5


@pytest.mark.parametrize("seed", range(40))
def test_windows_hold_their_own_frames_whatever_the_blocks(seed):
    rng = np.random.default_rng(seed)
    n_frames, size = int(rng.choice([1, 2, 9, 700])), int(rng.choice([3, 50, 1000]))
    times = np.sort(rng.integers(0, n_frames, n_frames // 2 + 1))
    whole = Features(np.outer(times, (1, 0, 0)), times[:, None], (n_frames, 8, 8), 10)
    blocks = [
        whole.window(t, min(t + size, n_frames)).shifted(t, min(t + size, n_frames))
        for t in range(0, n_frames, size)
    ]
    grid, first = Grid.of(rng.uniform(0.05, 4), 10, 4), int(rng.integers(n_frames))
    stop = int(rng.integers(first, n_frames + 9)) + 1
    parts = list(sections(blocks, grid, first, stop, is_live=seed % 2))
    centres = np.concatenate([part.centres for part in parts]) * 10
    np.testing.assert_allclose(np.diff(centres), grid.step)
    assert centres[0] < grid.step and centres[-1] + grid.step > min(stop, n_frames) - first
    windows = [
        (p.features.window(*s), m) for p in parts for s, m in zip(p.spans, p.moving(), strict=True)
    ]
    for centre, (window, moving) in zip(centres, windows, strict=True):
        start = first + round(centre - grid.length / 2)
        inside = times[(times >= max(start, first)) & (times < min(start + grid.length, stop))]
        assert window.descriptors.ravel().tolist() == inside.tolist()
        assert moving == bool(len(inside))


def stretch(recording, group, *bouts):
    footage = SimpleNamespace(clip=None, ends=[100], extractor=SimpleNamespace(fps=1))
    return Stretch(footage, recording, group, 0.0, 100.0, np.array([[0.0, 100.0]]), list(bouts))


def test_cuts_avoid_bouts_and_lose_none():
    bouts = [Bout(t, t + 3, "a") for t in range(2, 95, 7)] + [Bout(t, t, "b") for t in (0, 50, 100)]
    parts = stretch(0, None, *bouts).cut(5)
    assert [p.start for p in parts[1:]] == [p.end for p in parts[:-1]] and len(parts) == 5
    kept = [bout for part in parts for bout in part.bouts]
    assert len(kept) == len(bouts) and set(kept) == set(bouts)
    long = stretch(0, None, Bout(0, 100, "rest")).cut(4)
    assert len(long) == 4 and sum(b.end - b.start for p in long for b in p.bouts) == 100


def test_inner_folds_keep_groups_whole_unless_one_has_every_bout():
    bouts = [Bout(t, t + 2, "a") for t in range(5, 95, 10)]
    grid = Grid(2, 1, 1)
    folds = inner_folds([stretch(i, f"g{i // 2}", *bouts) for i in range(6)], grid, 4, 0)
    folds = [set(own) for own in folds]
    assert folds[::2] == folds[1::2] and sorted(map(list, folds[::2])) == [[0], [1], [2]]
    busy, empty = inner_folds([stretch(0, "x", *bouts), stretch(1, "y")], grid, 4, 0)
    assert len({busy[bout.start] for bout in bouts}) == 4 and len(set(empty)) == 1
    assert all(busy[bout.start] == busy[bout.end] for bout in bouts)


def test_windows_that_share_their_encoding_equal_separate_clips():
    rng = np.random.default_rng(0)

    def random_features(count, length, **others):
        positions = rng.uniform(0, 40, (count, 3))
        return Features(positions, rng.random((count, length)), (40, 40, 40), **others)

    clip = random_features(5000, 8, mirror=np.arange(8)[::-1], scene=random_features(5, 3))
    encoder = FisherVectors(n_gaussians=3, position_weight=0).fit([clip] * 6)
    spans = np.array([(0, 4), (0, 40), (2, 10), (4, 12), (30, 31)])
    apart = encoder.transform([clip.window(*span) for span in spans])
    shared = encoder.transform_windows(clip, spans)
    np.testing.assert_allclose(shared, apart, atol=2e-3)
    assert shared.parts == apart.parts and np.abs(apart[0] - apart[2]).max() > 0.1

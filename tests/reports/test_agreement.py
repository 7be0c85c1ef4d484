import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

import actionboe as ab
from footage import write_blank, write_lines

TICKS = np.arange(600) / 10 + 0.05


def random_recording(rng, name):
    def spans(count):
        return np.sort(rng.choice(601, 2 * count, replace=False)).reshape(-1, 2) / 10

    bouts = [ab.Bout(*span, label) for label in "ab" for span in spans(rng.integers(1, 9)).tolist()]
    scored = [tuple(span) for span in spans(3).tolist()] if rng.random() < 0.5 else [(0, 60)]
    return ab.Recording(name, 60, sorted(bouts, key=lambda bout: bout.start), scored=scored)


def under_way(spans):
    return np.any([(start <= TICKS) & (end > TICKS) for start, end in spans], axis=0)


@pytest.mark.parametrize("seed", range(8))
def test_kappa_and_frame_f1_are_those_of_the_frames_that_both_watched(seed):
    rng = np.random.default_rng(seed)
    found, truth = ([random_recording(rng, f"{i}.mp4") for i in range(3)] for _ in range(2))
    seen = np.concatenate(
        [under_way(a.scored) & under_way(b.scored) for a, b in zip(found, truth, strict=True)]
    )

    def frames(side, label):
        spans = ([(b.start, b.end) for b in r.bouts if b.label == label] for r in side)
        return np.concatenate([under_way(each) for each in spans])[seen]

    agreement = ab.score(found, truth)
    pairs = {label: (frames(truth, label), frames(found, label)) for label in "ab"}
    for label, pair in pairs.items():
        assert agreement.by_behaviour[label]["kappa"] == pytest.approx(cohen_kappa_score(*pair))
        assert agreement.by_behaviour[label]["frame_f1"] == pytest.approx(f1_score(*pair))
    assert agreement.kappa == pytest.approx(
        np.mean([cohen_kappa_score(*p) for p in pairs.values()])
    )
    assert agreement.frame_f1 == pytest.approx(f1_score(*np.hstack(list(pairs.values()))))
    differences = agreement.differences()
    assert (differences.end - differences.start).sum() == pytest.approx(
        sum((mine != true).sum() for true, mine in pairs.values()) / 10
    )
    swapped = ab.score(truth, found)
    assert swapped.kappa == pytest.approx(agreement.kappa)
    assert swapped.event_precision == agreement.event_recall


def test_point_events_agree_when_they_are_near():
    found, truth = (
        ab.Recording("a.mp4", 100, [ab.Bout(time, time, "peck") for time in times])
        for times in ([10.2, 50], [10, 80])
    )
    agreement = ab.score(found, truth)
    assert (agreement.event_f1, agreement.frame_f1) == (0.5, None) and 0.3 < agreement.kappa < 0.5
    assert agreement.differences()[["start", "only_in"]].values.tolist() == [
        [50, "found"],
        [80, "truth"],
    ]


@pytest.fixture
def tables(tmp_path):
    for name in "abc":
        write_blank(tmp_path / f"{name}.mp4", 20)
    return lambda name, *rows: write_lines(tmp_path / name, "video,start,end,label", *rows)


def test_a_video_without_detections_is_missed_and_an_unscored_one_is_left_out(tables):
    truth = tables("truth.csv", "a.mp4,0,5,groom", "b.mp4,0,5,groom")
    with pytest.warns(UserWarning) as said:
        agreement = ab.score(tables("found.csv", "a.mp4,0,5,Groom", "c.mp4,0,5,Groom"), truth)
    assert (agreement.n_hits, agreement.n_found, agreement.n_true, agreement.seconds) == (
        1,
        1,
        2,
        40,
    )
    assert "c.mp4: not compared" in str(said[0].message) and "b.mp4: counted" in str(
        said[1].message
    )
    with pytest.warns(UserWarning, match="counted as having no bouts"):
        assert ab.score(tables("nothing.csv"), truth).event_f1 == 0
    with pytest.raises(ab.InputError, match="share no recording"):
        ab.score(tables("other.csv", "c.mp4,0,5,groom"), truth)


def test_tables_are_compared_without_their_videos(tables):
    found = tables("found.csv", r"D:\cam\x.mp4,0,10,groom", r"D:\cam\x.mp4,30,40,groom")
    with pytest.warns(UserWarning, match="may be too low"):
        agreement = ab.score(found, tables("truth.csv", "x.mp4,0,10,groom"))
    assert (agreement.event_precision, agreement.seconds, agreement.kappa) == (0.5, 40, 0.5)


def test_a_result_is_saved_shown_and_drawn(tmp_path):
    rng = np.random.default_rng(0)
    agreement = ab.score(*(random_recording(rng, "<b>$x$.mp4") for _ in range(2)))
    agreement.save(tmp_path / "agreement.json")
    loaded = ab.Agreement.load(tmp_path / "agreement.json")
    assert vars(loaded) == vars(agreement) and "kappa" in loaded._repr_html_()
    assert [label.get_text()[-1] for label in loaded.plot().get_yticklabels()] == ["a", "b"]


def test_namesakes_are_paired_by_their_folders(tables):
    rows = "d1/cam.mp4,0,5,dig", "d2/cam.mp4,10,20,dig"
    with pytest.warns(UserWarning, match="may be too low"):
        agreement = ab.score(tables("found.csv", *rows), tables("other/truth.csv", *rows[::-1]))
    assert (agreement.n_hits, agreement.event_f1) == (2, 1)


def test_subjects_are_kept_apart_unless_one_table_has_none(tables, tmp_path):
    def subjects(first, second):
        rows = f"a.mp4,{first},0,5,dig", f"a.mp4,{second},10,15,dig"
        return write_lines(tmp_path / f"{first}.csv", "video,subject,start,end,label", *rows)

    truth = subjects("ann", "bob")
    assert ab.score(subjects("bob", "ann"), truth).event_f1 == 0
    assert ab.summarise(truth).to_frame()["region"].tolist() == ["ann", "bob"]
    with pytest.warns(UserWarning, match="pooled"):
        assert ab.score(tables("found.csv", "a.mp4,0,5,dig", "a.mp4,10,15,dig"), truth).kappa == 1

import pytest

from actionboe import InputError, load_dataset, read_boxes
from actionboe.video.reading import probe_video
from footage import touch, write_lines

HEADER = "frame,x,y,width,height"


def test_empty_boxes_are_left_out_and_protruding_ones_kept(tmp_path):
    path = write_lines(
        tmp_path / "b.csv", HEADER, "4,-5,60,20,30", "0,1,2,3,4", "1,0,0,0,0", "2,,,,"
    )
    assert list(read_boxes(path, (72, 96)).items()) == [(0, (1, 2, 3, 4)), (4, (-5, 60, 20, 30))]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,96,0,5,5", "outside the 96x72 picture"),
        ("1,0,-5,5,5", "outside"),
        ("1,0,0,5", "height must be a number"),
        ("1.5,0,0,5,5", "whole number"),
        ("1,0,0,-5,5", "negative"),
        ("0,9,9,5,5", "a second box"),
    ],
)
def test_bad_boxes_are_named_with_their_row(tmp_path, line, message):
    with pytest.raises(InputError, match=f"b.csv, row 3: .*{message}"):
        read_boxes(write_lines(tmp_path / "b.csv", HEADER, "0,1,2,3,4", line), (72, 96))


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"b\.csv: cannot be read"):
        read_boxes(tmp_path / "b.csv")


def test_gt_folder_follows_the_frames(tmp_path):
    touch(tmp_path, "a_8.jpg", "a_9.jpg", "a_10.jpg", "gt/._a_8.tif.txt")
    write_lines(tmp_path / "gt/a_8.tif.txt", "1\t2\t3\t4\tdiving")
    write_lines(tmp_path / "gt/a_10.tif.txt", "5\t6\t7\t8\tdiving")
    assert read_boxes(tmp_path / "gt") == {0: (1, 2, 3, 4), 2: (5, 6, 7, 8)}
    write_lines(tmp_path / "gt/a_9.tif.txt", "", "1\t2\tdiving")
    with pytest.raises(InputError, match=r"a_9\.tif\.txt, line 2"):
        read_boxes(tmp_path / "gt")


def test_every_sports_box_file_loads(shared):
    for clip in load_dataset(shared / "data/sports8").clips:
        info = probe_video(clip)
        assert len(read_boxes(clip.boxes, (info.height, info.width))) > 10


def test_shares_of_the_picture_are_not_taken_for_pixels(tmp_path):
    with pytest.raises(InputError, match=r"b\.csv: .*give pixels"):
        read_boxes(write_lines(tmp_path / "b.csv", HEADER, "0,0.3,0.2,0.2,0.6", "1,0,0,1,1"))

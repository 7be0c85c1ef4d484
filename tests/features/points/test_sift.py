import numpy as np
import pytest

import actionboe as ab
import naive
from footage import texture

FRAMES = texture((14, 30, 37))
POINTS = np.array([[7, 15, 18], [0, 0, 0], [13, 29, 36], [7, 15, 18], [3, 28, 1]])


def test_descriptors_match_their_twin_inside_and_on_borders():
    found = ab.sift3d(FRAMES, POINTS, cell_size=3, cell_frames=2)
    expected = [naive.sift(FRAMES, point, 3, 2) for point in POINTS]
    np.testing.assert_allclose(found, expected, atol=2e-5)


def test_the_default_support_matches_its_twin():
    found = ab.sift3d(FRAMES, POINTS[:1])
    assert found.shape == (1, 2048) and found.dtype == np.float32
    np.testing.assert_allclose(found[0], naive.sift(FRAMES, POINTS[0]), atol=2e-5)


def test_aligned_descriptors_match_their_twin():
    found = ab.sift3d(FRAMES, POINTS[:3], cell_size=5, cell_frames=1, align=True)
    expected = np.array([naive.sift(FRAMES, point, 5, 1, align=True) for point in POINTS[:3]])
    # A few turned samples fall on the border between two voxels or bins.
    assert (np.vecdot(found, expected) > 0.99).all()


def test_alignment_undoes_a_turn_of_the_picture():
    frames, point = texture((21, 41, 41), sigma=3), [[10, 20, 20]]

    def likeness(align):
        a, b = (
            ab.sift3d(f, point, cell_size=4, align=align)[0]
            for f in (frames, np.rot90(frames, axes=(1, 2)))
        )
        return a @ b

    assert likeness(True) > 0.98 > 0.5 > likeness(False)


def test_no_points_and_flat_patches():
    assert ab.sift3d(FRAMES, []).shape == (0, 2048)
    assert not ab.sift3d(np.zeros((5, 5, 5), np.uint8), [[2, 2, 2]]).any()


@pytest.mark.parametrize("points", [[[14, 0, 0]], [[0, -1, 0]], [[0, 0, np.nan]], [[1, 2]]])
def test_bad_points_are_refused(points):
    with pytest.raises(ab.InputError, match="point"):
        ab.sift3d(FRAMES, points)

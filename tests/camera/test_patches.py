"""The kernel that measures patches, against NumPy."""

import numpy as np
import pytest

from actionboe.camera.patches import measure_patches


@pytest.mark.parametrize("shape", [(120, 160), (120, 67), (60, 80), (181, 50), (8, 5)])
def test_patches_match_their_definition(shape):
    frames = np.random.default_rng(0).integers(0, 256, (4, *shape), np.uint8)
    frames[2] = frames[0] * 0.8 + 20
    found, factor = measure_patches(frames, 2), max(round(shape[0] / 60), 1)
    rows, columns = (size // (4 * factor) for size in shape)
    pixels = frames[:, : rows * 4 * factor, : columns * 4 * factor]
    patches = pixels.reshape(4, rows, 4, factor, columns, 4, factor).mean(axis=(3, 6))
    level, contrast = patches.mean(axis=(2, 4)), patches.std(axis=(2, 4))
    np.testing.assert_allclose(found.level[..., :columns], level, atol=1e-3)
    np.testing.assert_allclose(found.contrast[..., :columns], contrast, atol=1e-2)
    root = np.sqrt(np.clip(contrast[3] / contrast[1], 1 / 1.5, 1.5))[:, None, :, None]
    left = (patches[3] / root - patches[1] * root).std(axis=(1, 3))
    np.testing.assert_allclose(found.change[3, :, :columns], left, atol=1e-2)
    assert found.change[2, :, :columns].max() < 0.6  # only the light differs

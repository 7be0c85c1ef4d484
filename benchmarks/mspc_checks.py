"""Check MSPC-LC's two short cuts on Weizmann: ``python benchmarks/mspc_checks.py FOLDER``.

They are finding the body without marking, and coding on a few neighbours in place of all atoms.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat
from scipy.spatial.distance import cdist

import actionboe as ab
from actionboe.encoding.lsdl import locality_codes
from actionboe.numerics.nearest import NearestCentres

NEIGHBOURS, LOCALITIES = (5, 10, 20), (0.03, 0.3, 3)


def check_tracks(data: ab.Dataset, masks: Any) -> None:
    errors, tracked = [], []
    for clip, label in zip(data.clips, data.labels, strict=True):
        name = clip.path.stem if clip.path.stem in masks.dtype.names else f"{clip.path.stem}1"
        x, y, width, height = ab.subtract_background(ab.read_video(clip, height=120).frames).T * 1.2
        tracked += [str(label)] * bool(np.isfinite(x).any())
        for t in np.flatnonzero(np.isfinite(x[: masks[name].shape[2]])):
            rows, columns = np.nonzero(masks[name][:, :, t])
            truth = np.array([columns.mean(), rows.min(), np.ptp(rows) + 1])
            errors.append(np.abs([x[t] + width[t] / 2, y[t], height[t]] - truth) / truth[2])
    print("clips tracked:", {label: tracked.count(label) for label in sorted(set(tracked))})
    for share in (50, 95):
        print(f"{share}th percentile of errors in centre, head and height:", end=" ")
        print(np.percentile(errors, share, axis=0).round(3), f"body heights, {len(errors)} frames")


def full_codes(points: Any, atoms: Any, locality: float) -> Any:
    """Solve over all atoms by Woodbury's identity; a heavy extra coordinate makes the sum 1."""
    freedom = 1 / (locality * cdist(points, atoms, "sqeuclidean") + 1e-9)
    points, atoms = (np.column_stack([each, np.full(len(each), 100.0)]) for each in (points, atoms))
    size = atoms.shape[1]
    systems = freedom @ (atoms[:, :, None] * atoms[:, None]).reshape(len(atoms), -1)
    duals = np.linalg.solve(systems.reshape(-1, size, size) + np.eye(size), points[:, :, None])
    return freedom * (duals[:, :, 0] @ atoms.T)


class FullCoder(ab.PositionCoder):
    """Codes over all the atoms of the usual codebooks."""

    def _encode(self, points: Any, atoms: NearestCentres) -> Any:
        return sparse.csr_array(full_codes(points, atoms.centres, self.locality), dtype=np.float32)


def check_neighbours(data: ab.Dataset) -> None:
    method = ab.MSPCLGSR(sparsity=0.05, max_points=20_000, criterion="max_wire")
    method.set_params(
        extractor__descriptor=ab.STOE(cell_size=7, cell_frames=2),
    )
    extractor = method.make_extractor()
    features = extractor.transform(data.clips)
    reduced = ab.RootPCA(n_components=method.n_components).fit_transform(features)
    points = np.vstack([np.hstack([clip.descriptors, clip.body]) for clip in reduced])
    grid = {"locality": LOCALITIES, "n_neighbours": NEIGHBOURS}
    scores = iter(ab.sweep(method, data, grid)["mean_class_accuracy"])
    for locality in LOCALITIES:
        atoms = ab.learn_dictionary(points, method.n_atoms, locality=locality)
        full = full_codes(points[::20], atoms, locality)
        for k in NEIGHBOURS:
            codes = locality_codes(points[::20], NearestCentres(atoms), k, locality)[0].toarray()
            lengths = np.linalg.norm(codes, axis=1) * np.linalg.norm(full, axis=1)
            cosine = np.mean((codes * full).sum(axis=1) / lengths)
            print(f"locality {locality}, K {k}: {next(scores):.1%}, cosine to full {cosine:.2f}")
        steps = [
            ("codes", method.build(FullCoder, locality=locality)),
            *method.learned_stages()[1:],
        ]
        score = ab.evaluate(ab.Composed(steps, extractor=extractor), data).mean_class_accuracy
        print(f"locality {locality}, all atoms: {score:.1%}", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    weizmann = ab.load_dataset(folder)
    check_tracks(weizmann, loadmat(folder / "classification_masks.mat")["original_masks"][0, 0])
    check_neighbours(weizmann)

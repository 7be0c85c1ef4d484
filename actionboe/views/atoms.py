"""Where on the body the atoms of MSPC-LC lie."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actionboe.core.drawing import COLOURS, axes_or_new, panels, plain
from actionboe.core.errors import InputError, check_choice
from actionboe.core.fonts import choose_fonts
from actionboe.core.parallel import workers
from actionboe.encoding.deferred import loaded
from actionboe.encoding.position_coding import PositionCoder
from actionboe.features.extraction import as_clips
from actionboe.views.fitted import inputs_of, labels_of, stage_of

_LIMBS = (  # lines through (x, y), in body heights from the top of the head
    ([0, 0], [0.13, 0.52]),
    ([-0.2, -0.12, 0, 0.12, 0.2], [0.52, 0.2, 0.18, 0.2, 0.52]),
    ([-0.11, -0.06, 0, 0.06, 0.11], [1, 0.54, 0.52, 0.54, 1]),
    (0.065 * np.sin(np.linspace(0, 6.3)), 0.065 + 0.065 * np.cos(np.linspace(0, 6.3))),
)


def plot_atoms(
    model: Any, data: Any = None, ax: Any = None, *, position_scale: float | None = None
) -> Any:
    """Draw MSPC-LC's atoms at their places on the body. An atom is a descriptor with a place.

    Parameters
    ----------
    model : Method
        A fitted `MSPCLGSR`, or any method with a `PositionCoder`.
    data : Dataset or sequence of clips, optional
        Draw a panel for each class, with each atom's area in proportion to its share of that
        class's codes. Without it there is a panel for each position scale.
    ax : Axes, optional
        The place to divide among the panels; by default a new figure.
    position_scale : float, optional
        Draw the atoms of this one of the model's scales. With `data` the default is the first.

    Returns
    -------
    list of Axes

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=["bend", "jump"], seconds=1.2)
    >>> model = ab.MSPCLGSR(n_atoms=20, classifier="knn", calibrate=False).fit(data)
    >>> [ax.get_title() for ax in ab.plot_atoms(model, data)]
    ['bend', 'jump']
    """
    coder = stage_of(model, PositionCoder)
    scales = np.atleast_1d(coder.position_scales).tolist()
    places = {
        scale: atoms[:, -2:] / (scale * coder.position_unit) + (0.5, 0)
        for scale, atoms in zip(scales, coder.codebooks_, strict=True)
        if scale * coder.position_unit
    }
    if not places:
        raise InputError("this model's atoms have no place: its position_scales are 0")
    if position_scale is not None:
        check_choice("position_scale", position_scale, places)
        places = {position_scale: places[position_scale]}
    if data is None:
        return _draw([(f"α = {scale:g}", each, 6) for scale, each in places.items()], ax)
    scale, first = next(iter(places.items()))
    start = sum(map(len, coder.codebooks_[: scales.index(scale)]))
    uses = {name: use[start : start + len(first)] for name, use in _use(model, coder, data).items()}
    return _draw([(name, first, 1500 * use / (use.sum() or 1)) for name, use in uses.items()], ax)


def _use(model: Any, coder: PositionCoder, data: Any) -> dict[Any, NDArray[np.float64]]:
    """Sum each atom's absolute weight over each class's codes."""
    clips = as_clips(data)
    labels = labels_of(model, data if hasattr(data, "labels") else clips).tolist()
    use = {label: np.zeros(sum(map(len, coder.codebooks_))) for label in sorted(set(labels))}
    with workers(model.n_jobs):
        for label, codes in zip(
            labels, coder.transform(inputs_of(model, coder, clips)), strict=True
        ):
            use[label] += abs(loaded(codes).weights).sum(axis=0)
    return use


def _draw(bodies: list[tuple[Any, NDArray[Any], Any]], ax: Any) -> list[Any]:
    """Draw a panel for each title, (y, x) places and areas."""
    columns = min(len(bodies), max(int(np.sqrt(2 * len(bodies))), 5))
    size = 0.6 + 1.6 * columns, 0.8 + 2.1 * -(-len(bodies) // columns)
    axes = panels(axes_or_new(ax, size), len(bodies), columns)
    for i, (ax, (title, places, areas)) in enumerate(zip(axes, bodies, strict=True)):
        for limb in _LIMBS:
            ax.plot(*limb, color=COLOURS[1], lw=1)
        ax.scatter(places[:, 1], places[:, 0], areas, color=COLOURS[0], alpha=0.5, lw=0)
        ax.set(xlim=(-0.7, 0.7), ylim=(1.25, -0.35), aspect=1)
        ax.set(xticks=[-0.5, 0, 0.5], yticks=[0, 0.5, 1])
        ax.set_title(plain(title, 20), size="medium")
        ax.tick_params(labelleft=i % columns == 0, labelsize="small")
        ax.set_ylabel("down (body heights)" if i % columns == 0 else "", size="small")
        ax.set_xlabel("across (body heights)" if i >= len(axes) - columns else "", size="small")
    choose_fonts(ax)
    return axes

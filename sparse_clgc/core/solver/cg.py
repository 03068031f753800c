"""Conjugate gradients on all columns of a block at once, each with its own step lengths."""

from collections.abc import Callable, Iterator

import numpy as np

from ..runtime.arrays import Array, ratio
from .blocks import combine, dot, like

Multiply = Callable[[Array, Array], Array]  # (out, p): out = A p; returns the sums of out * p
Precondition = Callable[[Array], Array]


def conjugate_gradients(
    multiply: Multiply, precondition: Precondition, x: Array, residual: Array
) -> Iterator[Array]:
    """Improve x and its residual in place, and yield the residual's norms after each step.

    This is the flexible form, so the preconditioner may be inexact, and the caller may
    overwrite `residual` with the true one between steps. The loop stays in Python,
    where Ctrl-C can reach it.
    """
    direction, image = like(residual), like(residual)
    curvature = np.zeros(x.shape[1])
    while True:
        correction = precondition(residual)
        overlap = ratio(dot(correction, image), curvature)
        slope = combine(direction, 1.0, correction, -overlap, direction, residual)
        curvature = multiply(image, direction)
        step = ratio(slope, curvature)
        combine(x, 1.0, x, step, direction)
        yield np.sqrt(combine(residual, 1.0, residual, -step, image))

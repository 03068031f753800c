"""Find the steady temperature of a plate with a hole, and check it against a direct solve.

The rim of the hole is held at 1, and the left edge at 0. The triangles are irregular, so their
matrix is not diagonally dominant. Give the name of a file to draw the result.
"""

import sys

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import Delaunay

from sparse_clgc import LaplacianSolver

CENTRE, RADIUS = np.array([1.3, 0.5]), 0.2


def plate_with_a_hole():
    """Return the points, the triangles, and a mask of the points on the hole's rim."""
    grid = np.indices((49, 25)).reshape(2, -1).T / 24
    grid = grid[np.linalg.norm(grid - CENTRE, axis=1) > 1.15 * RADIUS]
    angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    rim = CENTRE + RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    points, on_rim = np.vstack([grid, rim]), np.arange(len(grid) + len(rim)) >= len(grid)
    triangles = Delaunay(points).simplices
    is_inner = ~on_rim & ((points > 0) & (points < [2, 1])).all(axis=1)
    points[is_inner] += np.random.default_rng(0).uniform(-0.008, 0.008, (is_inner.sum(), 2))
    return points, triangles[~on_rim[triangles].all(axis=1)], on_rim


def cotangent_laplacian(points, triangles):
    """Assemble the matrix of linear elements."""
    sides = points[np.roll(triangles, 1, axis=1)] - points[np.roll(triangles, 2, axis=1)]
    areas = np.abs(np.linalg.det(sides[:, :2])) / 2
    local = sides @ sides.transpose(0, 2, 1) / (4 * areas[:, None, None])
    rows, columns = np.repeat(triangles, 3, axis=1), np.tile(triangles, 3)
    return sparse.csr_array((local.ravel(), (rows.ravel(), columns.ravel())))


def draw(points, triangles, temperature, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.7), layout="constrained")
    axes = figure.subplots()
    colours = axes.tricontourf(*points.T, triangles, temperature, levels=20, cmap="coolwarm")
    axes.triplot(*points.T, triangles, color="black", linewidth=0.2)
    axes.set_aspect("equal")
    axes.set_axis_off()
    figure.colorbar(colours, label="temperature", ticks=[0, 0.5, 1], shrink=0.9)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    points, triangles, on_rim = plate_with_a_hole()
    A, fixed = cotangent_laplacian(points, triangles), on_rim | (points[:, 0] == 0)
    b = 1.0 * on_rim  # the temperature on the fixed rows, and no source of heat elsewhere
    solver = LaplacianSolver(A, fixed=fixed)
    temperature = solver.solve(b)

    direct = spsolve(A[~fixed][:, ~fixed].tocsc(), -(A @ b)[~fixed])
    error = np.abs(temperature[~fixed] - direct).max()
    print(f"{solver.iterations} iterations, and within {error:.0e} of a direct solve")
    assert error < 1e-6
    if sys.argv[1:]:
        draw(points, triangles, temperature, sys.argv[1])

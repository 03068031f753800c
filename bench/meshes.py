"""Generated meshes, with the finite-element matrices of Laplace's equation on them."""

from functools import reduce
from itertools import permutations
from math import factorial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull

# The stiffness and the mass of one element of unit length, by its order.
ON_A_LINE = {
    1: (np.array([[1, -1], [-1, 1]]), np.array([[2, 1], [1, 2]]) / 6),
    2: (
        np.array([[7, -8, 1], [-8, 16, -8], [1, -8, 7]]) / 3,
        np.array([[4, 2, -1], [2, 16, 2], [-1, 2, 4]]) / 30,
    ),
}


class Mesh(NamedTuple):
    stiffness: sparse.csr_array
    mass: sparse.csr_array
    on_side: np.ndarray  # a mask of the nodes on a boundary


def assemble(local: np.ndarray, cells: np.ndarray) -> sparse.csr_array:
    """Add up the elements' matrices."""
    size = cells.shape[1]
    places = np.repeat(cells, size, 1).ravel(), np.tile(cells, size).ravel()
    return sparse.csr_array((local.ravel(), places))


def linear_elements(points: np.ndarray, cells: np.ndarray, on_side: np.ndarray) -> Mesh:
    """Make the matrices of triangles or tetrahedra. On a surface, that is the cotangent one."""
    sides, size = points[cells[:, 1:]] - points[cells[:, :1]], cells.shape[1]
    gram = sides @ sides.transpose(0, 2, 1)
    volume = np.sqrt(np.linalg.det(gram))[:, None, None] / factorial(size - 1)
    slopes = np.vstack([-np.ones(size - 1), np.eye(size - 1)])
    stiffness = volume * (slopes @ np.linalg.inv(gram) @ slopes.T)
    mass = volume * (1 + np.eye(size)) / (size * (size + 1))
    return Mesh(assemble(stiffness, cells), assemble(mass, cells), on_side)


def simplices(n_nodes: int, dimensions: int, rng: np.random.Generator) -> Mesh:
    """Cut a square or a cube into simplices, and move every node a little."""
    side = max(2, round(n_nodes ** (1 / dimensions)))
    places = np.indices((side,) * dimensions).reshape(dimensions, -1).T
    ids, cells = np.arange(len(places)).reshape((side,) * dimensions), []
    corners = ids[(slice(-1),) * dimensions].ravel()
    for steps in permutations(side ** np.arange(dimensions)):
        cells.append(corners[:, None] + np.cumsum([0, *steps]))
    on_side = ((places == 0) | (places == side - 1)).any(axis=1)
    points = (places + rng.uniform(-0.2, 0.2, places.shape)) / side
    return linear_elements(points, np.vstack(cells), on_side)


def bumpy_sphere(n_nodes: int, rng: np.random.Generator) -> Mesh:
    """Join random points of a sphere, and then dent and stretch it, which gives obtuse angles."""
    points = rng.normal(size=(max(n_nodes, 8), 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    cells = ConvexHull(points).simplices
    dented = points * (1 + 0.2 * np.sin(5 * points).prod(axis=1, keepdims=True)) * [1.5, 1, 1]
    return linear_elements(dented, cells, points[:, 0] >= np.quantile(points[:, 0], 0.95))


def boxes(n_nodes: int, dimensions: int, order: int, rng: np.random.Generator) -> Mesh:
    """Make the matrices of rectangles or hexahedra of uneven sizes."""
    count = max(1, round(n_nodes ** (1 / dimensions) / order))
    cells = order * np.arange(count)[:, None] + np.arange(order + 1)
    lengths = rng.uniform(0.7, 1.3, (dimensions, count, 1, 1)) / count
    stiffnesses = [assemble(ON_A_LINE[order][0] / length, cells) for length in lengths]
    masses = [assemble(ON_A_LINE[order][1] * length, cells) for length in lengths]
    stiffness = sum(
        reduce(sparse.kron, [*masses[:axis], along, *masses[axis + 1 :]])
        for axis, along in enumerate(stiffnesses)
    )
    places = np.indices((order * count + 1,) * dimensions).reshape(dimensions, -1)
    on_side = (places % (order * count) == 0).any(axis=0)
    return Mesh(sparse.csr_array(stiffness), sparse.csr_array(reduce(sparse.kron, masses)), on_side)


MESHES = {
    "surface": bumpy_sphere,
    "triangles": lambda n_nodes, rng: simplices(n_nodes, 2, rng),
    "tetrahedra": lambda n_nodes, rng: simplices(n_nodes, 3, rng),
    "quadratic rectangles": lambda n_nodes, rng: boxes(n_nodes, 2, 2, rng),
    "hexahedra": lambda n_nodes, rng: boxes(n_nodes, 3, 1, rng),
}

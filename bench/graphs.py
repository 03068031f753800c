"""Graphs that are hard for a Laplacian solver, after Gao, Kyng and Spielman (2023)."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

Array = np.ndarray

Maker = Callable[[int, np.random.Generator], sparse.csr_array]  # W of about so many nodes


def _undirected(starts: Array, ends: Array) -> sparse.csr_array:
    size = 1 + max(starts.max(), ends.max())
    upper = sparse.csr_array((np.ones(len(starts)), (starts, ends)), (size, size))
    return sparse.csr_array(sparse.triu(upper + upper.T, 1) + sparse.tril(upper + upper.T, -1))


def _weighed(W: sparse.csr_array, weigh: Callable[[Array, Array], Array]) -> sparse.csr_array:
    upper = sparse.triu(W).tocoo()
    upper.data = weigh(upper.row, upper.col).astype(float)
    return sparse.csr_array(upper + upper.T)


def _grid(n_nodes: int, n_axes: int) -> tuple[sparse.csr_array, int]:
    """And its side."""
    side = round(n_nodes ** (1 / n_axes))
    W = line = _undirected(np.arange(side - 1), np.arange(1, side))
    for _ in range(n_axes - 1):
        W = sparse.kronsum(W, line, "csr")
    return W, side


def _wild(make: Maker) -> Maker:
    """With weights that are spread evenly over eight decades."""
    return lambda n, rng: _weighed(make(n, rng), lambda a, _: 1e8 ** rng.random(len(a)))


def _layers(n_nodes: int, _: np.random.Generator) -> sparse.csr_array:
    return _weighed(_grid(n_nodes, 3)[0], lambda a, b: np.where(b - a == 1, 1000, 1))


def _patches(n_nodes: int, rng: np.random.Generator) -> sparse.csr_array:
    """Blocks of 8 × 8 × 8, of which a random half conduct 10⁷ times as well."""
    W, side = _grid(n_nodes, 3)
    blocks = np.kron(rng.random([side // 8 + 1] * 3) < 0.5, np.ones((8, 8, 8), bool))
    is_metal = blocks[:side, :side, :side].ravel()
    return _weighed(W, lambda a, b: np.where(is_metal[a] & is_metal[b], 1e7, 1))


def _picture(n_nodes: int, rng: np.random.Generator) -> sparse.csr_array:
    """Pixels of a few grey levels, with sharp and ragged borders."""
    from scipy.ndimage import gaussian_filter

    W, side = _grid(n_nodes, 2)
    field = sum(blur * gaussian_filter(rng.normal(size=(side, side)), blur) for blur in (1, 4, 16))
    grey = (np.round(2 * field) + rng.normal(0, 0.1, (side, side))).ravel()
    return _weighed(W, lambda a, b: np.exp(-15 * (grey[a] - grey[b]) ** 2) + 1e-10)


def _tree(n_nodes: int, rng: np.random.Generator) -> sparse.csr_array:
    children = np.arange(1, n_nodes)
    return _undirected(children, (children - rng.geometric(0.1, n_nodes - 1)).clip(0))


def _streets(n_nodes: int, rng: np.random.Generator) -> sparse.csr_array:
    """A random spanning tree of a grid, and a third of its other edges."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    lengths = _weighed(_grid(n_nodes, 2)[0], lambda a, _: 1 + rng.random(len(a)))
    kept = sparse.csr_array(minimum_spanning_tree(lengths)) + sparse.triu(lengths > 1.67)
    return _undirected(*kept.nonzero())


def _rings(n_nodes: int, rng: np.random.Generator) -> sparse.csr_array:
    """Three random rings through all nodes: an expander."""
    rings = np.array([rng.permutation(n_nodes) for _ in range(3)])
    return _undirected(rings.ravel(), np.roll(rings, 1, axis=1).ravel())


def _hubs(n_nodes: int, rng: np.random.Generator) -> sparse.csr_array:
    """Each node links to some earlier ones, and most often to the very first."""
    nodes = np.repeat(np.arange(1, n_nodes), rng.geometric(0.25, n_nodes - 1))
    return _undirected(nodes, (nodes * rng.random(len(nodes)) ** 4).astype(int))


def _sites(n_nodes: int, rng: np.random.Generator) -> sparse.csr_array:
    """A web: sites of 40 pages that link to one another, and all to one of a chain of portals."""
    pages = np.repeat(np.arange(n_nodes), 12)
    within = (pages // 40 * 40 + rng.integers(40, size=len(pages))).clip(max=n_nodes - 1)
    homes = np.arange(0, n_nodes, 40)
    portals = (homes - 1).clip(0) // 2000 * 2000
    return _undirected(np.append(pages, homes), np.append(within, portals))


FAMILIES: dict[str, Maker] = {
    "path": lambda n, _: _grid(n, 1)[0],
    "deep tree": _tree,
    "streets": _streets,
    "square grid": lambda n, _: _grid(n, 2)[0],
    "wild grid": _wild(lambda n, _: _grid(n, 2)[0]),
    "picture": _picture,
    "cubic grid": lambda n, _: _grid(n, 3)[0],
    "layers": _layers,
    "patches": _patches,
    "expander": _rings,
    "wild expander": _wild(_rings),
    "hubs": _hubs,
    "sites": _sites,
}

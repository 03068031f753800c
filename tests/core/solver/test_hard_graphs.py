"""Θ on graphs that are not kNN graphs."""

import numpy as np
import pytest
from graphs import FAMILIES
from hypothesis import given, settings, strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sparse_clgc import CLGC, GFHF, build_graph, theta
from sparse_clgc.core.solver import reduced
from sparse_clgc.core.solver.aggregation import aggregate, contract
from sparse_clgc.core.solver.elimination import eliminate
from sparse_clgc.core.solver.grounded import GroundedGraph

seeds = st.integers(0, 2**32 - 1)


@st.composite
def tangles(draw, most=250):
    """Some islands, each a tree that may be a chain or have hubs, with more edges or none."""
    rng, islands = np.random.default_rng(draw(seeds)), []
    for size in draw(st.lists(st.sampled_from([1, 2, most // 8, most]), min_size=2, max_size=5)):
        nodes = np.arange(1, size)
        skew = draw(st.sampled_from([1e-9, 1, 8]))  # a chain, a tree with leaves, hubs
        extra = rng.integers(size, size=(2, int(size * draw(st.sampled_from([0, 0.1, 4])))))
        ends = np.hstack([[nodes, (nodes * rng.random(size - 1) ** skew).astype(int)], extra])
        weights = 10 ** rng.uniform(0, draw(st.sampled_from([0, 2, 8])), ends.shape[1])
        lower = sparse.tril(sparse.coo_array((weights, tuple(ends)), (size, size)), -1)
        islands.append(lower + lower.T)
    order = rng.permutation(sum(island.shape[0] for island in islands))
    return sparse.csr_array(sparse.block_diag(islands))[order][:, order], rng


def held_islands(W, rng):
    """One row of each island, and a few others."""
    is_held = rng.random(W.shape[0]) < 0.01
    is_held[np.unique(connected_components(W)[1], return_index=True)[1]] = True
    return is_held


def matrix_of(graph):
    return np.diag(graph.diagonal) - graph.weights.toarray()


@settings(max_examples=60)
@given(
    tangles(600),
    st.sampled_from(["normalized", "unnormalized"]),
    st.sampled_from([1, 1.0001, 1.01]),
    st.sampled_from([1, 3]),
)
def test_theta_equals_the_dense_solver(tangle, kind, eta, n_columns):
    W, rng = tangle
    if not W.nnz:
        return
    mass = np.maximum(W.sum(axis=1), 1) if kind == "unnormalized" else np.ones(W.shape[0])
    sigma, graph = mass * held_islands(W, rng), build_graph(W, affinity="precomputed")
    B = sigma[:, None] * rng.random((len(sigma), n_columns))
    found = theta(graph, sigma, laplacian=kind, eta=eta, tol=1e-11) @ B
    exact = theta(graph, sigma, laplacian=kind, eta=eta, solver="dense") @ B
    np.testing.assert_allclose(found, exact, atol=1e-5 * exact.max())


# Where a light edge is all that pins a heavy cluster, rounding keeps the residual above 1e-11.
@pytest.mark.filterwarnings("ignore:The solve stalled", "ignore:All labels of the class")
@given(tangles(600))
def test_pinned_rows_give_the_harmonic_solution(tangle):
    W, rng = tangle
    if not W.nnz:
        return
    y = np.where(is_held := held_islands(W, rng), np.cumsum(is_held) % 2, -1)
    graph, options = build_graph(W, affinity="precomputed"), {"eta": 1, "laplacian": "unnormalized"}
    found, exact = (GFHF(solver=s, tol=1e-11, **options).fit(graph, y) for s in ("amg", "dense"))
    np.testing.assert_allclose(found.scores_, exact.scores_, atol=1e-5)


@given(tangles(60))
def test_elimination_leaves_the_schur_complement(tangle):
    W, rng = tangle
    graph = GroundedGraph(W, rng.random(W.shape[0]) * np.maximum(W.sum(axis=1), 1))
    elimination, core = eliminate(graph, W.shape[0] // 3)
    kept = elimination.core if elimination else np.arange(len(graph))
    inverse = np.linalg.inv(graph.factors[:, None] * matrix_of(graph) * graph.factors)
    scale = graph.factors[kept]
    found = matrix_of(core) * np.outer(scale, scale) @ inverse[np.ix_(kept, kept)]
    np.testing.assert_allclose(found, np.eye(len(kept)), atol=1e-9)


@given(tangles(60))
def test_contraction_is_the_galerkin_product(tangle):
    W, rng = tangle
    graph = GroundedGraph(W, rng.random(W.shape[0]) ** 8 * 3 * W.sum(axis=1))
    group = aggregate(graph)
    P = group[:, None] == np.arange(group.max() + 1)
    expected = P.T @ matrix_of(graph) @ P
    np.testing.assert_allclose(matrix_of(contract(graph, group)), expected, atol=1e-12 * W.sum())


def family_solve(name, n_nodes=20_000):
    rng = np.random.default_rng(1)
    W = FAMILIES[name](n_nodes, rng)
    sigma = W.sum(axis=1) * (rng.permutation(W.shape[0]) < 10)
    graph, b = build_graph(W, affinity="precomputed"), sigma * rng.random(len(sigma))
    operator = theta(graph, sigma, laplacian="unnormalized", eta=1, tol=1e-8)
    x = operator @ b
    residual = (W.sum(axis=1) + sigma) * x - W @ x - b
    return operator.iterations, np.linalg.norm(residual) / np.linalg.norm(b), graph


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_converges(name):
    iterations, residual, graph = family_solve(name)
    assert iterations <= (1 if name in ("path", "deep tree") else 60)
    assert residual <= 1e-8
    y = np.full(graph.n_rows, -1)
    y[np.random.default_rng(0).choice(len(y), 10, False)] = np.arange(10) % 2
    assert CLGC().fit(graph, y).report_["status"] == "converged"


def test_poor_levels_are_built_again(monkeypatch):
    iterations, *_ = family_solve("sites")
    monkeypatch.setattr(reduced, "_FAIR_GAIN", 1e-9)
    assert iterations < 0.75 * family_solve("sites")[0]

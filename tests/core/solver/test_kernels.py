"""Each compiled kernel against its slow twin."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from sparse_clgc import build_graph
from sparse_clgc.core.graph.loops import permute_rows, shorten_hops
from sparse_clgc.core.graph.search import dot_products, scan
from sparse_clgc.core.graph.weighted import hops_to, make_laplacian
from sparse_clgc.core.graph.weights import joined
from sparse_clgc.core.runtime import jit
from sparse_clgc.core.solver import blocks, lanes, multigrid
from sparse_clgc.core.solver.grounded import ground_laplacian
from sparse_clgc.core.solver.multigrid import DAMPING, Cycle, build_levels
from sparse_clgc.graphs.graph import unwrap

N = 40_000  # enough for more than one thread


def random_blocks(count, n, width, dtype):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(n, width)).astype(dtype) for _ in range(count)]


def random_matrix(n, dtype=np.float64):
    return sparse.random_array((n, n), density=3 / n, format="csr", dtype=dtype, rng=0)


@pytest.mark.parametrize("width", blocks.WIDTHS)
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-11)])
def test_block_operations(width, dtype, error):
    out, x, y, z = random_blocks(4, N, width, dtype)
    matrix, a = random_matrix(N, dtype), np.arange(width) / 4

    def check(sums, expected):
        np.testing.assert_allclose(out, expected, atol=error)
        np.testing.assert_allclose(sums, (expected * z).sum(axis=0, dtype=float), atol=1000 * error)

    check(blocks.product(out, 2, matrix, x, -3, y, 0.5, z), 2 * (matrix @ x) - 3 * y + 0.5 * z)
    check(blocks.combine(out, a, x, -2, y, z), a * x - 2 * y)
    np.testing.assert_allclose(blocks.dot(x, y), (x.astype(float) * y).sum(axis=0), atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_residual_is_taken_in_double_precision(dtype):
    x, noise = random_blocks(2, N, 8, np.float64)
    matrix, scale = random_matrix(N), np.random.default_rng(1).random(N)
    rhs = x - scale[:, None] * (matrix @ (scale[:, None] * x)) + 1e-9 * noise
    out = np.empty(x.shape, dtype)
    norms = blocks.write_residual(out, matrix, scale, x, rhs)
    np.testing.assert_allclose(out, 1e-9 * noise, atol=1e-13)
    np.testing.assert_allclose(norms, 1e-9 * np.linalg.norm(noise, axis=0), rtol=1e-5)


def test_scaling_gathering_and_scattering():
    rng = np.random.default_rng(0)
    matrix, scale, order = random_matrix(50), rng.random(50), rng.permutation(50).astype(np.int32)
    dense = matrix.toarray()
    np.testing.assert_allclose(
        blocks.scaled(matrix, scale).toarray(), np.outer(scale, scale) * dense
    )
    for rhs in (dense, matrix.tocsc()):
        block, out = blocks.gather(rhs, slice(2, 7), np.argsort(order), scale), np.zeros((50, 9))
        np.testing.assert_allclose(block[:, :5], scale[:, None] * dense[order, 2:7])
        blocks.scatter(out, slice(2, 7), np.argsort(order), 1 / scale, block)
        np.testing.assert_allclose(out[:, 2:7], dense[:, 2:7])


def test_hops():
    matrix = sparse.triu(random_matrix(200), 1)
    graph = build_graph(matrix + matrix.T, affinity="precomputed")
    exact = shortest_path(matrix, directed=False, unweighted=True, indices=[3, 9]).min(axis=0)
    assert np.array_equal(
        hops_to(unwrap(graph), np.array([3, 9])), np.where(np.isinf(exact), -1, exact)
    )


def test_hops_from_seeds_that_start_at_different_counts():
    matrix, seeds, starts = random_matrix(300), np.array([3, 9, 40, 7]), np.array([0, 1, 4, 9])
    hops = np.full(300, 999, np.int32)
    hops[seeds] = starts
    shorten_hops(*blocks.arrays(matrix)[:2], hops, seeds)
    paths = shortest_path(matrix, unweighted=True, indices=seeds) + starts[:, None]
    assert np.array_equal(hops, paths.min(axis=0).clip(max=999))


def test_v_cycle(monkeypatch):
    monkeypatch.setattr(multigrid, "eliminate", lambda graph, _: (None, graph))
    graph = build_graph(np.random.default_rng(0).random((2500, 2)))
    laplacian = make_laplacian(unwrap(graph), "normalized", 1.01)
    coupling = blocks.scaled(laplacian.weights, laplacian.scale / 1.01**0.5)
    levels = build_levels(ground_laplacian(laplacian, np.zeros(2500)), np.float64)
    assert len(levels) >= 3

    def cycle(A, levels, b):
        if len(levels) == 1:
            return np.linalg.solve(A.toarray(), b)
        P, x = levels[0].prolong, DAMPING * b
        x = x + P @ cycle(P.T @ A @ P, levels[1:], P.T @ (b - A @ x))
        return x + DAMPING * (b - A @ x)

    (b,) = random_blocks(1, 2500, 4, np.float64)
    expected = cycle(sparse.eye_array(2500) - coupling, levels, b)
    np.testing.assert_allclose(Cycle(levels, 4, krylov=False)(b), expected, atol=1e-9)


def test_the_order_is_a_permutation_that_brings_neighbours_together():
    X = np.random.default_rng(0).random((20_000, 2))
    graph = build_graph(np.vstack([X, X[:50] + 9]))
    inside, outside = unwrap(graph).weights.tocoo(), graph.weights.tocoo()
    assert np.array_equal(np.sort(unwrap(graph).order), np.arange(20_050))
    assert np.abs(inside.row - inside.col).mean() < np.abs(outside.row - outside.col).mean() / 10


def test_permuting_rows_in_place():
    (points,) = random_blocks(1, 99, 3, np.float32)
    order = np.random.default_rng(0).permutation(99).astype(np.int32)
    expected = points[order]
    permute_rows(points, order)
    assert np.array_equal(points, expected)


@given(st.integers(1, 30), st.floats(0, 1), st.integers(0, 2**16))
def test_joined_is_the_maximum_with_the_transpose(n_rows, density, seed):
    rng = np.random.default_rng(seed)
    directed = rng.random((n_rows, n_rows)) * (rng.random((n_rows, n_rows)) < density)
    np.fill_diagonal(directed, 0)
    expected, W = np.maximum(directed, directed.T), joined(sparse.csr_array(directed))
    assert np.array_equal(W.toarray(), expected)
    assert W.nnz == np.count_nonzero(expected)


def test_a_damaged_or_blocked_cache_stops_nothing(tmp_path):
    (tmp_path / "adder.py").write_text(
        "from sparse_clgc.core.runtime.jit import kernel\n@kernel\ndef add(a, b): return a + b\n"
        "print(add(2, 3), sum(add.stats.cache_hits.values()))"
    )

    def output():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "adder.py"], env=environment)

    assert output().split() == [b"5", b"0"]
    for pattern in ("*.nbi", "*.nbc"):
        next(tmp_path.rglob(pattern)).write_bytes(b"\x80\x05half")
        assert output().split() == [b"5", b"0"]
    assert output().split() == [b"5", b"1"]
    (index := next(tmp_path.rglob("*.nbi"))).unlink()
    index.mkdir()
    assert output().split() == [b"5", b"0"]


def test_a_kernel_is_compiled_again_only_when_what_it_compiles_changes(tmp_path):
    start = f"from {jit.__name__} import inlined, kernel\n"
    files = {
        "__init__": "",
        "plain": "OFFSET = 100\ndef describe(): return 'old'",
        "inner": start + "@inlined\ndef step(a): return a + 1",
        "outer": start + "from .inner import step\n@inlined\ndef twice(a): return step(step(a))",
        "top": start + "from .outer import twice\nfrom .plain import OFFSET, describe\n"
        "@kernel\ndef total(a): return twice(a) + OFFSET",
    }
    (package := tmp_path / "toy").mkdir()
    for name, source in files.items():
        (package / f"{name}.py").write_text(source)
    program = (
        f"import sys; sys.path.append({str(tmp_path)!r}); from toy.top import total;"
        "print(total(0), 'cached' if total.stats.cache_hits else 'compiled')"
    )

    def output_after(name, old, new):
        (package / f"{name}.py").write_text(files[name].replace(old, new))
        # Python's own cache would miss an edit within the same second.
        command = [sys.executable, "-B", "-c", program]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert output_after("plain", "old", "old") == "102 compiled"
    assert output_after("plain", "old", "new") == "102 cached"
    assert output_after("inner", "a + 1", "a + 2") == "104 compiled"
    assert output_after("plain", "100", "200") == "204 compiled"
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_the_cache_of_the_search_watches_the_files_that_it_compiles():
    assert set(jit._compiled_modules(scan.__name__)) == {scan, dot_products, lanes, jit}

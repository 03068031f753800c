"""`LaplacianSolver` and `harmonic`, against dense linear algebra."""

import runpy
from pathlib import Path

import networkx
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import cg, spsolve
from sklearn.exceptions import ConvergenceWarning

from sparse_clgc import InputError, LaplacianSolver, build_graph, harmonic, smooth, theta

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.py"))


def grid(side, decades=0, seed=0):
    """The weights of a square grid, spread over so many decades."""
    ids = np.arange(side**2).reshape(side, side)
    starts = np.append(ids[:-1], ids[:, :-1])
    ends = np.append(ids[1:], ids[:, 1:])
    weights = 10 ** np.random.default_rng(seed).uniform(-decades / 2, decades / 2, len(starts))
    W = sparse.csr_array((weights, (starts, ends)), (side**2, side**2))
    return W + W.T


def true_residuals(A, X, B):
    return np.linalg.norm(A @ X - B, axis=0) / np.linalg.norm(B, axis=0)


W = grid(30, 2)
L = sparse.csr_array(laplacian(W))
A = sparse.csr_array(L + sparse.diags_array(1.0 * (np.arange(900) % 100 == 0)))
B = np.random.default_rng(0).normal(size=(900, 3))


@pytest.mark.filterwarnings("ignore:A is singular")
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([1, 2, 7, 60, 400]),
    st.sampled_from([0, 0.05, 1]),
    st.sampled_from([0, 0.02, 1]),
)
def test_it_is_the_pseudo_inverse(seed, n_rows, positive_share, grounded_share):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((n_rows, n_rows)) < rng.uniform(0.5, 5) / n_rows, 1)
    signs = np.where(rng.random(upper.shape) < positive_share, 1, -1)
    entries = upper * signs * rng.uniform(0.2, 5, upper.shape)
    matrix = entries + entries.T
    matrix += np.diag(np.abs(matrix).sum(axis=1) + (rng.random(n_rows) < grounded_share))
    rhs = rng.normal(size=(n_rows, 2))
    solver = LaplacianSolver(sparse.csr_array(matrix), tol=1e-11)
    expected = np.linalg.pinv(matrix, 1e-12, hermitian=True) @ rhs
    assert np.allclose(solver @ rhs, expected, atol=1e-7 * (1 + np.abs(expected).max()))
    assert solver.status == "converged"


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64, np.longdouble])
def test_any_format_and_type(form, dtype):
    matrix = sparse.csr_matrix(laplacian(grid(6)) + sparse.eye(36)).astype(dtype).asformat(form)
    expected = np.linalg.solve(matrix.toarray().astype(float), np.arange(36))
    assert np.allclose(LaplacianSolver(matrix) @ np.arange(36), expected)


def test_repeated_entries_add_up_and_the_matrix_is_left_alone():
    doubled = sparse.csr_array((np.repeat(A.data / 2, 2), np.repeat(A.indices, 2), 2 * A.indptr))
    assert true_residuals(A, LaplacianSolver(doubled) @ B, B).max() < 1e-8
    assert doubled.nnz == 2 * A.nnz


@pytest.mark.parametrize("converted", [np.float32, np.float64])
def test_row_sums_may_miss_zero_by_rounding(converted):
    rounded = laplacian(W.astype(np.float32)).astype(converted)
    centred = B - B.mean(axis=0)
    found = LaplacianSolver(rounded, tol=1e-5) @ centred
    expected = np.linalg.pinv(L.toarray(), hermitian=True) @ centred
    assert np.abs(found - expected).max() < 1e-3 * np.abs(expected).max()


def test_a_right_hand_side_without_a_solution_is_warned_of():
    solver = LaplacianSolver(L)
    with pytest.warns(UserWarning, match="least-squares"):
        found = solver @ (B + 5)
    assert np.allclose(solver.residuals, true_residuals(L, found, B - B.mean(axis=0)), rtol=1e-3)
    with pytest.warns(UserWarning, match="least-squares"):
        assert not (solver @ np.ones(900)).any()


@pytest.mark.parametrize("of_matrix", [1e-150, 1.0, 1e130])
@pytest.mark.parametrize("of_rhs", [1e-170, 1.0, 1e160])
def test_any_scale(of_matrix, of_rhs):
    if abs(np.log10(of_rhs) - np.log10(of_matrix)) > 300:
        of_rhs = 1 / of_rhs
    solver = LaplacianSolver(A * of_matrix)
    found = (solver @ (B * of_rhs)) / of_rhs * of_matrix
    assert solver.status == "converged"
    assert np.allclose(solver.residuals, true_residuals(A, found, B), rtol=1e-2)


@pytest.mark.parametrize("size", [1e-170, 1e160])
@pytest.mark.parametrize("power", [1, 2])
def test_theta_takes_any_scale(size, power):
    operator = theta(W, 0.5, power=power)
    assert np.allclose((operator @ (B * size)) / size, operator @ B, atol=1e-5)


def test_residuals_are_true_on_wild_weights():
    wild, sigma = grid(30, 12), 1.0 * (np.arange(900) % 100 == 0)
    matrix = laplacian(wild) + sparse.diags_array(sigma)
    own = theta(wild, sigma, laplacian="unnormalized", eta=1)
    for operator in (own, LaplacianSolver(matrix, tol=1e-6)):
        true = true_residuals(matrix, operator @ B, B)
        assert true.max() < 1e-6
        assert np.allclose(operator.residuals, true, rtol=0.2, atol=5e-8)


def test_what_rounding_prevents_is_not_called_converged():
    solver = LaplacianSolver(A, tol=1e-17)
    with pytest.warns(ConvergenceWarning, match="stalled"):
        solver.solve(B)
    assert solver.status == "stalled"
    solver = LaplacianSolver(A, max_iter=2)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        solver.solve(B)
    assert (solver.status, solver.iterations) == ("iteration_limit", 2)


def test_firmly_grounded_rows_do_not_hide_the_others():
    penalty = 1e12 * (np.arange(900) % 100 == 0)
    matrix, rhs = sparse.csc_array(L + sparse.diags_array(penalty)), penalty * B[:, 0]
    assert np.allclose(LaplacianSolver(matrix) @ rhs, spsolve(matrix, rhs), atol=1e-4)


def test_a_guess_saves_iterations_and_is_left_alone():
    solver, block = LaplacianSolver(A), np.tile(B, 7)
    guess, from_nothing = solver.solve(block), solver.iterations
    kept = guess.copy()
    found = solver.solve(block * 1.0001, x0=guess)
    assert true_residuals(A, found, block * 1.0001).max() < 1e-8
    assert solver.iterations < from_nothing
    assert np.array_equal(guess, kept)


@pytest.mark.parametrize(
    ("entry", "value", "cause"),
    [
        ((7, 8), -0.001, "not symmetric: row 7, column 8"),
        ((9, 9), 0.001, "not diagonally dominant: row 9"),
        ((5, 6), np.nan, "not finite: row 5"),
        ((4, 4), np.inf, "not finite: row 4"),
    ],
)
def test_a_bad_matrix_is_refused_with_a_row(entry, value, cause):
    matrix = A.tolil()
    matrix[entry] = value
    with pytest.raises(InputError, match=cause):
        LaplacianSolver(matrix)


def test_the_advice_for_a_normalised_laplacian_works():
    normalised = build_graph(W, affinity="precomputed").laplacian(eta=1.1)
    with pytest.raises(InputError, match="normalised Laplacian") as refusal:
        LaplacianSolver(normalised)
    formula = str(refusal.value).partition("the solution is ")[2].partition(". Other")[0]
    degrees, b = W.sum(axis=1), B[:, 0]
    names = {"s": np.sqrt(degrees), "c": 1.1, "D": sparse.diags_array(degrees), "W": W, "b": b}
    assert np.allclose(normalised @ eval(formula, globals(), names), b, atol=1e-6)


@pytest.mark.parametrize("ground", [0.0, 1e-3])
def test_the_preconditioner_is_fixed_symmetric_and_good(ground):
    matrix = sparse.csr_array(laplacian(grid(250)) + ground * sparse.eye_array(62_500))
    M = LaplacianSolver(matrix).aspreconditioner()
    x, y = np.random.default_rng(0).normal(size=(2, 62_500))
    assert np.isclose(x @ (M @ y), y @ (M @ x), rtol=1e-9)
    assert np.allclose(M @ (x + 3 * y), (M @ np.column_stack([x, y])) @ [1, 3], atol=1e-9)
    assert cg(matrix, x - x.mean(), rtol=1e-8, maxiter=35, M=M)[1] == 0


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(
    "job",
    [lambda G: theta(G, 0.1), lambda G: smooth(G, B), lambda G: harmonic(G, [0, 9], [0, 1])],
)
def test_a_laplacian_is_no_graph(job, dense):
    for matrix in (L, A, laplacian(W, normed=True)):
        with pytest.raises(InputError, match="LaplacianSolver"):
            job(matrix.toarray() if dense else matrix)


def test_a_sparse_matrix_is_the_graph_that_it_is():
    assert np.allclose(
        theta(W, 0.5, laplacian="unnormalized", eta=1) @ (L @ B + B / 2), B, atol=1e-4
    )
    assert np.allclose(smooth(W, B), smooth(build_graph(W, affinity="precomputed"), B))


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 1e6]))
def test_harmonic_values_are_their_neighbours_means(seed, offset):
    rng = np.random.default_rng(seed)
    rows, values = rng.choice(900, 12, replace=False), offset + rng.random((12, 2))
    found = harmonic(W, rows, values)
    assert np.array_equal(found[rows], values)
    gaps = found - (W @ found) / W.sum(axis=1)[:, None]
    assert np.abs(np.delete(gaps, rows, axis=0)).max() < 1e-6


def test_harmonic_goes_by_node_and_leaves_islands_open():
    network = networkx.Graph([("a", "b"), ("b", "c"), ("x", "y")])
    with pytest.warns(UserWarning, match="No path joins 2 rows"):
        found = harmonic(network, ["c", "a"], [4, 2])
    assert np.allclose(found, [2, 3, 4, np.nan, np.nan], equal_nan=True)
    with pytest.raises(InputError, match="twice"):
        harmonic(W, [3, 3], [0, 1])


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_agrees_with_its_usual_tool(path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [path.name])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out

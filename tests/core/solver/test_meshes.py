"""`LaplacianSolver` on meshes, boundaries and rounded matrices, against dense linear algebra."""

import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings, strategies as st
from meshes import MESHES, linear_elements
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import cg, spsolve
from sklearn.exceptions import ConvergenceWarning

from sparse_clgc import CLGC, InputError, LaplacianSolver, harmonic, theta

pytestmark = pytest.mark.filterwarnings("ignore:A is singular")
MESH = MESHES["triangles"](900, np.random.default_rng(0))
K, SIDE = MESH.stiffness, MESH.on_side
B = np.random.default_rng(1).normal(size=(900, 3))


def assert_close(found, expected, share=1e-6):
    assert np.linalg.norm(found - expected) <= share * np.linalg.norm(expected)


def least_norm(A, rhs):
    return np.linalg.pinv(A.toarray(), 1e-11, hermitian=True) @ rhs


def with_identity_rows(A, held, diagonal=1.0):
    return sparse.csr_array(
        sparse.diags_array(1.0 * ~held) @ A + sparse.diags_array(diagonal * held)
    )


def random_graph(n_nodes, rng):
    weights = sparse.random_array((n_nodes, n_nodes), density=min(1, 4 / n_nodes), rng=rng)
    stiffness = sparse.csr_array(laplacian(weights + weights.T))
    return stiffness, sparse.eye_array(n_nodes) / n_nodes, rng.random(n_nodes) < 0.1


@settings(max_examples=60)
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([*MESHES.values(), random_graph]),
    st.sampled_from([9, 25, 200, 500]),
    st.sampled_from(["free", "mass", "boundary", "two parts"]),
)
@example(0, MESHES["quadratic rectangles"], 2400, "free")
@example(0, MESHES["surface"], 2400, "mass")
def test_any_mesh_or_graph_gets_the_pseudo_inverse(seed, make, n_nodes, kind):
    rng = np.random.default_rng(seed)
    A, mass, on_side = make(n_nodes, rng)
    if kind == "mass":
        A = A + 10 ** rng.uniform(-2, 4) * mass
    elif kind == "boundary" and not on_side.all():
        A = A[~on_side][:, ~on_side]
    elif kind == "two parts":
        A = sparse.block_diag([A, sparse.csr_array((1, 1)), A + mass])
    solver, rhs = LaplacianSolver(A, tol=1e-9), rng.normal(size=(A.shape[0], 2))
    assert_close(solver @ rhs, least_norm(A, rhs), 1e-5)
    assert solver.status == "converged"


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_of_several_levels_takes_few_iterations(name):
    rng = np.random.default_rng(0)
    mesh = MESHES[name](20_000, rng)
    A = mesh.stiffness + mesh.mass
    solver, rhs = LaplacianSolver(A), rng.normal(size=(A.shape[0], 5))
    assert_close(A @ (solver @ rhs), rhs, 1e-8)
    assert solver.iterations < 70
    assert cg(A, rhs[:, 0], rtol=1e-8, maxiter=100, M=solver.aspreconditioner())[1] == 0


@pytest.mark.parametrize("form", ["penalty", "identity", "scaled rows", "mask", "numbers"])
def test_each_form_of_a_boundary_gives_one_answer(form):
    expected = spsolve(with_identity_rows(K, SIDE).tocsc(), B)
    factor = {"penalty": 1e14, "scaled rows": -3.0}.get(form, 1.0)
    rhs = B * np.where(SIDE, factor, 1)[:, None]
    if form == "penalty":
        solver = LaplacianSolver(K + sparse.diags_array(factor * SIDE))
    elif form in ("identity", "scaled rows"):
        solver = LaplacianSolver(with_identity_rows(K, SIDE, factor))
    else:
        solver = LaplacianSolver(K, fixed=SIDE if form == "mask" else np.flatnonzero(SIDE))
    assert_close(solver @ rhs, expected)
    assert solver.status == "converged"


@pytest.mark.parametrize("penalty", [1e6, 1e10, 1e30])
@pytest.mark.parametrize("A", [K, laplacian(abs(K))], ids=["mesh", "graph"])
def test_a_start_beside_a_penalty_is_still_corrected(A, penalty):
    A = sparse.csc_array(A + sparse.diags_array(penalty * SIDE))
    solver, heated = LaplacianSolver(A), penalty * SIDE + 0.01
    assert_close(solver.solve(heated, x0=np.ones(900)), spsolve(A, heated))
    assert solver.status == "converged"


def test_held_rows_leave_other_components_their_least_norm():
    solver = LaplacianSolver(sparse.block_diag([K, K]), fixed=[3])
    found = solver @ np.vstack([B, B])
    assert_close(found[:900], spsolve(with_identity_rows(K, np.arange(900) == 3).tocsc(), B))
    assert_close(found[900:], least_norm(K, B))


def test_an_operator_with_held_rows_has_its_true_transpose():
    A = with_identity_rows(K, SIDE, 2.0)
    assert_close(LaplacianSolver(A).T @ B, spsolve(A.T.tocsc(), B))


def test_all_rows_or_none_may_be_fixed():
    assert np.array_equal(LaplacianSolver(K, fixed=range(900)) @ B, B)
    assert_close(LaplacianSolver(K, fixed=[]) @ B, least_norm(K, B))


@pytest.mark.parametrize("fixed", [[900], [-1], [0.5], [True, False], ["a"]])
def test_bad_fixed_rows_are_refused(fixed):
    with pytest.raises(InputError, match="row numbers from 0 to 899"):
        LaplacianSolver(K, fixed=fixed)


@pytest.mark.parametrize("angle", [0.1, 0.5, 2.0])
@pytest.mark.parametrize("error", [0, 1e-13, 1e-9, 1e-6])
def test_nearly_right_angles_hide_no_null_space(angle, error):
    ids, rng = np.arange(400).reshape(20, 20), np.random.default_rng(0)
    corners = ids[:-1, :-1].reshape(-1, 1)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points = np.indices((20, 20)).reshape(2, -1).T @ turn + error * rng.normal(size=(400, 2))
    cells = np.vstack([corners + [0, 1, 21], corners + [0, 20, 21]])
    A = linear_elements(points, cells, None).stiffness
    assert_close(LaplacianSolver(A) @ B[:400], least_norm(A, B[:400]))


@pytest.mark.parametrize("converted", [np.float32, np.float64])
@pytest.mark.parametrize("A", [K, laplacian(abs(K))], ids=["mesh", "graph"])
def test_a_laplacian_rounded_to_float32_converges(A, converted):
    solver = LaplacianSolver(A.astype(np.float32).astype(converted))
    assert_close(solver @ B, least_norm(A, B), 1e-4)
    assert solver.status == "converged"


@pytest.mark.parametrize("spread", [0, 1], ids=["whole weights", "any weights"])
def test_a_small_shift_in_float32_is_no_rounding(spread):
    weights = np.triu(1 + spread * np.random.default_rng(0).random((900, 900)), 1)
    A = (laplacian(weights + weights.T) + np.eye(900) / 32).astype(np.float32)
    assert_close(LaplacianSolver(A) @ (1 + B), np.linalg.solve(A.astype(float), 1 + B))


def test_a_later_change_to_the_matrix_does_not_reach_the_solver():
    A = K + MESH.mass
    solver, expected = LaplacianSolver(A), spsolve(A.tocsc(), B)
    A.data *= 2
    A.indices[:] = 0
    assert_close(solver @ B, expected)


def rescaled(A):
    factors = sparse.diags_array(np.random.default_rng(0).uniform(0.5, 2, A.shape[0]))
    return sparse.csr_array(factors @ A @ factors)


@pytest.mark.parametrize(
    ("A", "cause"),
    [
        (-K, "solve with -A"),
        (K - 50 * MESH.mass, "Nor is it positive semidefinite"),
        ((K - 200 * MESH.mass)[~SIDE][:, ~SIDE], "positive semidefinite|negative eigenvalue"),
        (rescaled(K), "null vector that is not constant"),
        (rescaled(laplacian(abs(K))), "null vector that is not constant"),
        (sparse.kron(K, np.eye(2)) + sparse.kron(K, np.ones((2, 2))), "null vector"),
        (sparse.diags_array(1 / MESH.mass.sum(axis=1)) @ K, "not symmetric.*right-hand side M b"),
    ],
)
def test_another_matrix_is_refused_with_its_cause(A, cause):
    with pytest.raises(InputError, match=cause):
        LaplacianSolver(A)


def test_another_positive_definite_matrix_is_solved():
    A = rescaled(K + 100 * MESH.mass)
    assert_close(LaplacianSolver(A) @ B, spsolve(A.tocsc(), B))


def test_a_miss_on_a_mesh_names_the_other_possible_cause():
    with pytest.warns(ConvergenceWarning, match="larger max_iter.*not positive semidefinite"):
        LaplacianSolver(K + MESH.mass, max_iter=2) @ B


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("n_columns", [1, 5])
def test_elimination_may_leave_no_rows(size, n_columns):
    block = np.eye(size) * (size + 1) - 1
    A = sparse.kron(sparse.eye_array(2000), block, format="csc")
    rhs = np.random.default_rng(0).normal(size=(A.shape[0], n_columns))
    solver = LaplacianSolver(A)
    assert_close(A @ (solver @ rhs), rhs)
    assert_close(A @ (solver.aspreconditioner() @ rhs), rhs)


def test_harmonic_and_a_fit_on_many_small_pieces():
    path, rows = (
        sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(4001, 4001)),
        range(0, 4001, 8),
    )
    assert_allclose(harmonic(path, rows, rows), np.arange(4001), atol=1e-4)
    pairs, truth = sparse.kron(sparse.eye_array(2000), [[0, 1], [1, 0]]), np.arange(4000) // 2 % 3
    y = np.where(np.arange(4000) % 2, -1, truth)
    assert np.array_equal(CLGC(affinity="precomputed").fit_predict(pairs, y), truth)


def test_harmonic_joins_pandas_objects_by_their_index():
    path, values = networkx.path_graph("vwxyz"), pd.Series({"z": 8.0, "v": 0.0})
    mask = pd.Series([False, True, False, True, False], index=[*"xzwvy"])
    for rows in (["v", "z"], ["z", "v"], mask):
        assert_allclose(harmonic(path, rows, values), [0, 2, 4, 6, 8], atol=1e-6)
    numbered = pd.DataFrame({"height": [8.0, 0.0]}, index=[4, 0])
    found = harmonic(networkx.to_scipy_sparse_array(path), [0, 4], numbered)
    assert_allclose(found[:, 0], [0, 2, 4, 6, 8], atol=1e-6)
    with pytest.raises(InputError, match="values.reindex"):
        harmonic(networkx.path_graph(5), [1, 0], pd.Series([3.0, 5.0]))


@pytest.mark.parametrize("kind", ["solver", "preconditioner", "theta"])
def test_a_batch_is_applied_one_vector_at_a_time(kind):
    """From SciPy 1.18, `matvec` and `matmat` pass batches on to these methods."""
    solver = LaplacianSolver(K + MESH.mass)
    weights = sparse.triu(abs(K), 1) + sparse.tril(abs(K.T), -1)
    made = {"solver": solver, "preconditioner": solver.aspreconditioner()}
    operator = made.get(kind) or theta(weights, 1.0, tol=1e-9)
    expected = operator @ B
    assert_close(operator._matvec(B.T), expected.T)
    assert_close(operator._matvec(B[:, :1]), expected[:, :1])
    assert_close(operator._matmat(np.stack([B, 2 * B])), np.stack([expected, 2 * expected]))


def test_the_preconditioner_keeps_imaginary_parts():
    M = LaplacianSolver(K + MESH.mass).aspreconditioner()
    assert_close(M @ (B[:, 0] + 1j * B[:, 1]), M @ B[:, 0] + 1j * (M @ B[:, 1]))

"""Each method against its objective, and the paper's propositions as limits."""

import numpy as np
import oracles
import pytest
from samples import accuracy, blobs
from scipy import optimize
from scipy.spatial.distance import cdist

from sparse_clgc import CLGC, GFHF, LGC, RMGT, RMGTHOR, LapRLS, LapSVM, build_graph

X, Y, TRUTH = blobs(90)
GRAPH = build_graph(X)
PRIOR = [0.5, 0.3, 0.2]
KNOWN = np.flatnonzero(Y >= 0)
EXACT = {"tol": 1e-9, "decision": "argmax"}


def powered(kind, eta, power):
    return np.linalg.matrix_power(oracles.laplacian(GRAPH.weights, kind, eta).toarray(), power)


@pytest.mark.parametrize("solver", ["amg", "dense"])
@pytest.mark.parametrize("kind", ["normalized", "unnormalized"])
@pytest.mark.parametrize("power", [1, 2, 3])
@pytest.mark.parametrize("eta", [1.0, 1.01])
def test_graph_methods_minimise_their_objectives(solver, kind, power, eta):
    L, targets, none = powered(kind, eta, power), oracles.one_hot(Y), np.zeros(len(Y))
    shared = {"solver": solver, "laplacian": kind, "power": power, "eta": eta, **EXACT}
    cases = [
        (CLGC(class_prior=PRIOR, **shared), (0.1 * (Y >= 0), targets, PRIOR)),
        (LGC(**shared), (none + 0.1, targets, None, False)),
        (LGC(mu=3, mu_unlabeled=0, **shared), (3.0 * (Y >= 0), targets, None, False)),
        (GFHF(**shared), (none, targets, None, False, KNOWN)),
        (RMGTHOR(class_prior=PRIOR, **shared), (none, targets, PRIOR, True, KNOWN)),
    ]
    for model, problem in cases:
        exact = oracles.constrained_minimum(L, *problem)
        assert oracles.score_error(model.fit(GRAPH, Y).scores_, exact) < 1e-6, model


@pytest.mark.parametrize("solver", ["amg", "cg", "dense"])
def test_rmgt_minimises_its_objective(solver):
    exact = oracles.constrained_minimum(
        powered("unnormalized", 1.01, 1), 0.0 * Y, oracles.one_hot(Y), PRIOR, False, KNOWN
    )
    model = RMGT(solver=solver, eta=1.01, class_prior=PRIOR, **EXACT).fit(GRAPH, Y)
    assert oracles.score_error(model.scores_, exact) < 1e-6


def assert_limit(family, limit):
    """As μ grows a hundredfold, the distance to the limit falls about as much."""
    target = limit.fit(GRAPH, Y).scores_
    far, near = (
        oracles.score_error(family.set_params(mu=mu).fit(GRAPH, Y).scores_, target)
        for mu in (1e5, 1e7)
    )
    assert near < min(1e-4, far / 50)


@pytest.mark.parametrize("power", [1, 3])
def test_proposition_1_lgc_tends_to_gfhf(power):
    assert_limit(LGC(mu_unlabeled=0, power=power, **EXACT), GFHF(power=power, **EXACT))


@pytest.mark.parametrize("power", [1, 3])
def test_proposition_3_clgc_tends_to_rmgthor(power):
    shared = {"power": power, "class_prior": PRIOR, **EXACT}
    assert_limit(CLGC(**shared), RMGTHOR(**shared))


def test_proposition_3_clgc_tends_to_rmgt():
    shared = {"eta": 1, "class_prior": PRIOR, **EXACT}
    assert_limit(CLGC(laplacian="unnormalized", **shared), RMGT(**shared))


@pytest.mark.parametrize(("eta", "equal"), [(1, True), (1.01, False)])
def test_corollary_1_rmgthor_is_rmgt_where_l_annuls_constants(eta, equal):
    shared = {"eta": eta, "class_prior": PRIOR, **EXACT}
    general = RMGTHOR(laplacian="unnormalized", **shared).fit(GRAPH, Y).scores_
    assert (oracles.score_error(general, RMGT(**shared).fit(GRAPH, Y).scores_) < 1e-7) == equal


def test_corollary_2_the_row_constraint_is_idle():
    model = CLGC(laplacian="unnormalized", eta=1, mu=1e7, class_prior=PRIOR, **EXACT).fit(GRAPH, Y)
    L = powered("unnormalized", 1, 1)
    without = oracles.constrained_minimum(L, 1e7 * (Y >= 0), oracles.one_hot(Y), PRIOR, False)
    assert oracles.score_error(model.scores_, without) < 1e-6


def paper_kernel():
    distance = cdist(X, X)
    return np.exp(-(distance**2) / (2 * (np.sort(distance)[:, 10].mean() / 3) ** 2))


@pytest.mark.parametrize("settings", [{"solver": "dense"}, {"n_components": 90}])
@pytest.mark.parametrize("power", [1, 2])
def test_laprls_has_belkins_closed_form(settings, power):
    K, L, J = paper_kernel(), powered("normalized", 1.01, power), np.diag(2.0 * (Y >= 0))
    exact = K @ np.linalg.solve(J @ K + 0.01 * np.eye(90) + 0.5 * L @ K, J @ oracles.one_hot(Y))
    model = LapRLS(gamma_a=0.01, gamma_i=0.5, eta=1.01, power=power, **settings)
    np.testing.assert_allclose(model.fit(X, Y, np.full(90, 2)).scores_, exact, atol=1e-7)


def test_lapsvm_minimises_the_squared_hinge():
    known = np.arange(90) % 2 == 0
    penalty = 0.01 * np.linalg.inv(paper_kernel()) + 0.1 * powered("normalized", 1.01, 1)
    model = LapSVM(gamma_a=0.01, gamma_i=0.1, eta=1.01).fit(X, np.where(known, TRUTH, -1))
    for name, scores in enumerate(model.scores_.T):
        signs = np.where(name == TRUTH, 1, -1)

        def objective(f, signs=signs):
            slack = known * np.maximum(0, 1 - signs * f)
            return slack @ slack + f @ penalty @ f, 2 * (penalty @ f - signs * slack)

        exact = optimize.minimize(objective, 0.0 * signs, jac=True, method="BFGS", tol=1e-10).x
        assert (signs * exact > 1)[known].any(), "some labels should be beyond the margin"
        np.testing.assert_allclose(scores, exact, atol=1e-5)


@pytest.mark.parametrize("estimator", [LapRLS, LapSVM])
def test_a_low_rank_kernel_is_nearly_as_accurate(estimator):
    X, y, truth = blobs(1200, per_class=5)
    exact, low = (estimator(n_components=rank).fit(X, y) for rank in (1200, 200))
    assert (exact.report_["solver"], low.report_["solver"]) == ("dense", "nystrom")
    assert accuracy(low, y, truth) > max(0.95, accuracy(exact, y, truth) - 0.02)


@pytest.mark.parametrize("estimator", [LapRLS, LapSVM])
def test_kernel_methods_ask_for_features(estimator):
    for model, data in ((estimator(), GRAPH), (estimator(affinity="precomputed"), GRAPH.weights)):
        with pytest.raises(ValueError, match="needs features"):
            model.fit(data, Y)

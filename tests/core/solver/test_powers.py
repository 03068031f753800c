"""Powers 2 to 5 against an eigendecomposition, which never forms L^p either."""

import warnings
from functools import cache

import numpy as np
import oracles
import pytest
from hypothesis import assume, given, strategies as st
from numpy.polynomial.chebyshev import chebval
from samples import awkward_graphs, hide
from sklearn.exceptions import ConvergenceWarning

from sparse_clgc import CLGC, build_graph
from sparse_clgc.cli.scaling import mixture, moons
from sparse_clgc.core.solver.inverses import fit_polynomial


@cache
def case(make, n, kind):
    X, truth = make(n)
    graph = build_graph(X)
    return graph, truth, oracles.spectrum(graph.weights, kind, 1.01)


@pytest.mark.parametrize("solver", ["amg", "dense"])
@pytest.mark.parametrize("power", [2, 3, 5])
@pytest.mark.parametrize("per_class", [5, 100])
def test_labels_and_scores(solver, power, per_class):
    graph, truth, spectrum = case(mixture, 2000, "normalized")
    y = hide(truth, per_class)
    model = CLGC(power=power, eta=1.01, solver=solver, decision="argmax").fit(graph, y)
    exact = oracles.clgc_by_spectrum(spectrum, y, power)
    assert oracles.score_error(model.scores_, exact) < 1e-5
    assert np.mean((model.transduction_ == exact.argmax(axis=1))[y < 0]) >= 0.999


@pytest.mark.parametrize(
    ("kind", "power", "per_class", "mu_unlabeled", "route"),
    [
        ("normalized", 5, 10, 0, "woodbury-chebyshev"),
        ("normalized", 5, 10, 1e-3, "woodbury-chebyshev"),
        ("normalized", 4, 10, 0.5, "woodbury-chebyshev"),
        ("normalized", 2, 100, 0, "shifted-chebyshev"),
        ("normalized", 5, 400, 0, "woodbury-chebyshev"),
        ("unnormalized", 2, 10, 0, "woodbury-chebyshev"),
        ("unnormalized", 4, 10, 0, "woodbury-chebyshev"),
        ("unnormalized", 5, 10, 0, "woodbury-amg"),
        ("unnormalized", 5, 10, 0.01, "woodbury-amg"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*solver's own error")
def test_routes(kind, power, per_class, mu_unlabeled, route):
    graph, truth, spectrum = case(moons, 1200, kind)
    y = hide(truth, per_class)
    model = CLGC(power=power, eta=1.01, laplacian=kind, mu_unlabeled=mu_unlabeled, solver="amg")
    exact = oracles.clgc_by_spectrum(spectrum, y, power, mu_unlabeled=mu_unlabeled)
    assert oracles.score_error(model.fit(graph, y).scores_, exact) < 1e-5
    assert model.report_["solver"] == route


@given(awkward_graphs(120), st.integers(2, 5), st.sampled_from([1, 1.0001, 1.01, 1.5]),
       st.sampled_from(["normalized", "unnormalized"]), st.sampled_from([0, 0.01]))  # fmt: skip
def test_the_sparse_path_is_right_or_warns(case, power, eta, kind, mu_unlabeled):
    W, y = case
    model = CLGC(
        affinity="precomputed", power=power, eta=eta, laplacian=kind, mu_unlabeled=mu_unlabeled,
        decision="argmax", max_iter=30, tol=1e-6,
    )  # fmt: skip
    scores = []
    for solver in ("amg", "dense"):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            scores.append(model.set_params(solver=solver).fit(W, y).scores_)
        warned = any(warning.category is ConvergenceWarning for warning in caught)
        assert warned == (model.report_["error"] > model.tol)
        assume(not warned)  # the test fails if nearly every solve warns
    assert oracles.score_error(*scores) < 1e-4


@pytest.mark.filterwarnings("ignore:.*solver's own error")
def test_a_hopeless_system_warns_with_what_to_change():
    X, truth = moons(3000)
    with pytest.warns(ConvergenceWarning, match="lower power, a larger eta"):
        CLGC(power=5, eta=1 + 1e-6, max_iter=10, decision="argmax").fit(X, hide(truth, 3))


@pytest.mark.parametrize(("power", "shift"), [(2, 0), (5, 0), (5, 0.1)])
def test_the_polynomial_keeps_its_relative_error(power, shift):
    series, at = fit_polynomial((0.01, 2.01), power, shift, 1e-3), np.linspace(-1, 1, 20_001)
    assert np.abs(chebval(at, series) * ((1.01 + at) ** power + shift) - 1).max() < 1.3e-3

"""The labels come from the estimator's own solve, and the report describes that solve."""

import re
from pathlib import Path

import numpy as np
import oracles
import pytest
from estimators import ON_GRAPHS
from samples import blobs, hide
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from sparse_clgc import CLGC, GFHF, LGC, InputError, build_graph
from sparse_clgc.estimators import get_fit
from sparse_clgc.model import local
from sparse_clgc.model.stacking.rows import RowBlock

X, Y, TRUTH = blobs(spread=5)
W = build_graph(X).weights


@pytest.mark.parametrize("solver", ["amg", "dense"])
@pytest.mark.parametrize("kind", ["normalized", "unnormalized"])
@pytest.mark.parametrize("weight", [0, "auto", 0.8])
def test_default_probabilities_match_a_dense_oracle(solver, kind, weight):
    y = hide(TRUTH, 1)
    model = CLGC(solver=solver, laplacian=kind, feature_weight=weight, tol=1e-9).fit(X, y)
    evidence, reach = oracles.graph_evidence(W, y, model.report_["eta"], kind)
    fit = get_fit(model)
    stacker, rows = (
        fit.stacker,
        RowBlock.unrelated(np.ones(len(X)), coordinates=fit.problem.graph.coordinates),
    )
    scores = {
        x: unit * stacker.models[x](rows) for x, unit in stacker.units.items() if x != "graph"
    }
    scores["graph"] = evidence / oracles.margin(evidence).mean()
    full, alone = (
        x.offsets + sum(w * scores[name] for name, w in x.by_source.items())
        for x in (stacker.weights, stacker.fallback)
    )
    relative = np.minimum(reach / np.median(reach), 1)[:, None]
    support = np.maximum(relative, fit.reliance.min())
    discount = (3 * relative).clip(0.1, 1) ** model.report_["sources"]["graph"]["weight"]
    expected = softmax(discount * (support * full + (1 - support) * alone), axis=1)
    np.testing.assert_allclose(model.label_distributions_[y < 0], expected[y < 0], atol=1e-4)


@pytest.mark.parametrize("kind", ["normalized", "unnormalized"])
@pytest.mark.parametrize("estimator", [CLGC, LGC, GFHF])
def test_the_decision_reads_the_methods_own_solve(estimator, kind):
    model = estimator(laplacian=kind, eta=1.05).fit(X, Y)
    L, known = oracles.laplacian(W, kind, 1.05).toarray(), Y >= 0
    if estimator is GFHF:
        expected = -np.linalg.solve(L[~known][:, ~known], L[~known][:, known].sum(axis=1))
    else:
        sigma = 0.1 * (known | (estimator is LGC))
        expected = np.linalg.solve(L + np.diag(sigma), 0.1 * known)[~known]
    response = np.sqrt(W.sum(axis=1)) if kind == "normalized" else np.ones(len(Y))
    if estimator is CLGC:
        response = np.linalg.solve(L + np.diag(sigma), np.ones(len(Y)))
    reach = expected / response[~known]
    found = get_fit(model).label_density[~known]
    np.testing.assert_allclose(found / found.mean(), reach / reach.mean(), rtol=1e-3)


def test_the_dense_mode_gives_the_defaults_labels(digits, digits_graph):
    y = hide(digits[1], 2)
    dense, default = (CLGC(solver=name).fit(digits_graph, y) for name in ("dense", "auto"))
    assert np.array_equal(dense.transduction_, default.transduction_)


@pytest.mark.parametrize("decision", ["auto", "argmax", "scaled"])
def test_there_is_one_solve_at_tol(decision, monkeypatch):
    calls, prepare = [], local.set_up_solver
    monkeypatch.setattr(local, "set_up_solver", lambda *args: calls.append(args) or prepare(*args))
    report = CLGC(decision=decision, tol=1e-8).fit(X, Y).report_
    assert [tol for _, _, tol, *_ in calls] == [1e-8]
    assert report["status"] == "converged"
    assert report["error"] <= 1e-8


@pytest.mark.filterwarnings("ignore:.*solver's own error")
@pytest.mark.parametrize(
    ("settings", "status", "advice"),
    [
        ({"max_iter": 2}, "iteration_limit", "Try a larger max_iter"),
        ({"tol": 1e-30}, "stalled", "stalled.*Try a larger eta, a larger tol"),
    ],
)
def test_a_stall_is_told_from_the_iteration_limit(settings, status, advice):
    with pytest.warns(ConvergenceWarning, match=advice):
        assert (
            CLGC(solver="cg" if "max_iter" in settings else "amg", **settings)
            .fit(X, Y)
            .report_["status"]
            == status
        )


@pytest.mark.parametrize("estimator", ON_GRAPHS)
def test_a_label_of_weight_zero_acts_on_no_other_row(estimator):
    row = np.flatnonzero((Y < 0) & (TRUTH == 1))[0]
    others = np.arange(len(Y)) != row
    weighted = estimator(mu_unlabeled=0) if estimator.__name__ == "LGC" else estimator()
    expected = weighted.fit(X, Y).label_distributions_
    found = weighted.fit(X, np.where(others, Y, 0), 1.0 * others).label_distributions_
    np.testing.assert_allclose(found[others], expected[others], atol=1e-5)


def test_a_small_weight_has_a_small_effect():
    row = np.flatnonzero((Y < 0) & (TRUTH == 1))[0]
    others = np.arange(len(Y)) != row
    none, small, full = (
        CLGC(eta=1.01, feature_weight=0)
        .fit(X, np.where(others, Y, 0), np.where(others, 1, weight))
        .label_distributions_[others]
        for weight in (0, 1e-4, 1)
    )
    assert np.abs(small - none).max() < np.abs(full - none).max() / 5


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("neighbors", ["exact", "approximate"])
def test_a_graph_of_other_rows_is_refused(metric, neighbors):
    neighbors = "exact" if metric == "manhattan" else neighbors  # it would compile for a minute
    graph = build_graph(X, metric=metric, neighbors=neighbors)
    CLGC().fit(X.astype(np.float32), Y, graph=graph)
    for order in (np.random.default_rng(0).permutation(150), [1, 0, *range(2, 150)]):
        with pytest.raises(InputError, match="not built from this X"):
            CLGC().fit(X[order], Y[order], graph=graph)


def test_rounded_thirds_are_thirds():
    exact, rounded = (
        CLGC(class_prior=prior).fit(X, Y) for prior in ([1 / 3] * 3, [0.3334, 0.3333, 0.3333])
    )
    assert exact.report_["decision"] == rounded.report_["decision"]
    np.testing.assert_allclose(rounded.label_distributions_, exact.label_distributions_)


def test_only_the_embedding_cache_reads_the_environment():
    files = Path(local.__file__).parents[1].rglob("*.py")
    reading = re.compile(r"getenv|environ(\.get|\[)")
    assert [x.name for x in files if reading.search(x.read_text("utf-8"))] == ["embedding.py"]


def test_our_own_fault_is_not_called_bad_input(run, monkeypatch):
    monkeypatch.setattr(local, "set_up_solver", lambda *_: int("a bug"))
    with pytest.raises(ValueError, match="a bug") as caught:
        run("demo")
    assert not isinstance(caught.value, InputError)

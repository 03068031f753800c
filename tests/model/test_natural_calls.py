"""The calls that come naturally, for new rows, networks and cells, give the right answer."""

import anndata
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from samples import accuracy, hide
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sparse_clgc import (
    CLGC,
    GraphRegressor,
    InputError,
    LabeledKFold,
    annotate,
    build_graph,
    evaluate,
    explain,
    load,
    tune,
)
from sparse_clgc.estimators import get_fit

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(400) % 4
NAMES = [f"n{row}" for row in range(400)]
FRAME = pd.DataFrame(4 * np.eye(4, 5)[TRUTH] + RANDOM.normal(size=(400, 5)), NAMES, [*"abcde"])
Y = hide(TRUTH, 10)
# Edges and attributes each tell two of the four classes from the other two.
STARTS = np.repeat(np.arange(400), 5)
EDGES = np.column_stack([STARTS, 2 * RANDOM.integers(200, size=2000) + STARTS % 2])
EDGES = EDGES[EDGES[:, 0] != EDGES[:, 1]]
DIRECTED = sparse.csr_array((np.ones(len(EDGES)), EDGES.T), (400, 400))
W = 1.0 * (DIRECTED + DIRECTED.T > 0)
ATTRIBUTES = 5.0 * (TRUTH[:, None] // 2) + RANDOM.normal(size=(400, 3))


@pytest.mark.parametrize("n_new", [1, 40, 900])
def test_new_rows_find_their_own_island(n_new, tmp_path):
    truth = np.arange(7000 + n_new) % 350
    X = 5 * RANDOM.normal(size=(350, 14))[truth] + RANDOM.normal(size=(len(truth), 14))
    CLGC().fit(X[:7000], hide(truth[:7000], 2)).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert np.array_equal(model.predict(X[7000:]), truth[7000:])
    assert np.array_equal(model.extend(X[7000:]).transduction_, truth)
    assert np.array_equal(model.predict(X[7000:] + 0.01), truth[7000:])


def test_a_query_has_the_recall_of_the_fit():
    X = RANDOM.normal(size=(9000, 24))
    model = CLGC().fit(X[:8000], hide(np.arange(8000) % 2, 5))
    index = get_fit(model).problem.index
    found = index.nearest(index.embed(X[8000:])).indices
    true = cdist(X[8000:], X[:8000]).argsort(axis=1)[:, :10]
    assert (found[:, :, None] == true[:, None]).any(axis=2).mean() > model.report_["recall"] - 0.03


@pytest.mark.parametrize("estimator", [CLGC, GraphRegressor])
def test_a_frames_columns_go_by_name_and_may_have_blanks(estimator, tmp_path):
    estimator().fit(FRAME, np.where(Y < 0, np.nan, Y)).save(tmp_path / "model")
    model, new = load(tmp_path / "model"), FRAME + 0.1
    expected = model.predict(new)
    assert np.array_equal(model.predict(new[[*"edcba"]].assign(note="x")), expected)
    assert np.mean(np.abs(model.predict(new.assign(e=None)) - expected) < 0.5) > 0.95
    with pytest.raises(InputError, match="no column 'c'"):
        model.predict(new.drop(columns="c"))


def test_the_command_takes_blanks_in_new_rows(run):
    FRAME.assign(kind=Y).to_csv("old.csv", index_label="id")
    run("label", "old.csv", "--label-column", "kind", "--save", "model.npz")
    FRAME[:20].assign(e=None)[[*"edcba"]].to_csv("new.csv", index_label="id")
    assert run("predict", "model.npz", "new.csv", "-o", "out.csv")[0] == 0
    assert pd.read_csv("out.csv").label.tolist() == TRUTH[:20].tolist()


@pytest.mark.parametrize("frame", [FRAME, FRAME.assign(a=FRAME.a * 1000, side=["l", "r"] * 200)])
def test_a_wholly_blank_row_is_a_guess(frame):
    model, blank = CLGC().fit(frame, Y), frame[:3].map(lambda _: None)
    with pytest.warns(UserWarning) as caught:
        assert model.predict_proba(blank).max() < 0.3
    assert any("they are blank" in str(warning.message) for warning in caught)


def test_named_rows_are_not_added_twice():
    model = CLGC().fit(FRAME[:300], Y[:300]).extend(FRAME[300:])
    with pytest.raises(InputError, match="already has 100 of these rows"):
        model.extend(FRAME[300:])
    assert explain(model, ["n350", "n7"]).rows.tolist() == [350, 7]


@pytest.mark.parametrize(
    "network",
    [
        W,
        W.toarray(),
        sparse.triu(W),
        EDGES,
        EDGES.T,
        pd.DataFrame(np.array(NAMES)[EDGES], columns=["from", "to"]).assign(weight=1),
    ],
)
def test_a_network_comes_as_people_hold_it(network):
    model = CLGC().fit(pd.DataFrame(ATTRIBUTES, NAMES), Y, graph=network)
    assert (model.graph_.weights != W).nnz == 0
    assert accuracy(model, Y, TRUTH) > 0.95


def test_an_edge_to_no_row_is_refused():
    with pytest.raises(InputError, match="ends in 400"):
        CLGC().fit(ATTRIBUTES, Y, graph=EDGES + 1)


@pytest.mark.parametrize("once", [sparse.triu(W), sparse.tril(W).toarray(), DIRECTED])
def test_edges_that_are_stored_once_are_no_features(once):
    with pytest.raises(InputError, match="adjacency"):
        CLGC().fit(once, Y)


@pytest.mark.parametrize("edges", [W[350:, :350], W[350:], EDGES[EDGES.max(axis=1) >= 350]])
def test_a_new_node_is_labelled_by_its_edges_and_attributes_together(edges):
    model = CLGC().fit(ATTRIBUTES[:350], hide(TRUTH[:350], 20), graph=W[:350, :350])
    assert np.mean(model.predict(ATTRIBUTES[350:], edges=edges) == TRUTH[350:]) > 0.95
    assert np.mean(model.predict(ATTRIBUTES[350:]) == TRUTH[350:]) < 0.75
    model.extend(ATTRIBUTES[350:], edges=edges)
    assert np.mean(model.transduction_[350:] == TRUTH[350:]) > 0.95
    assert (model.graph_.weights[350:, :350] != W[350:, :350]).nnz == 0


def test_a_network_without_attributes_grows_by_edges_alone():
    model = CLGC().fit(nx.from_scipy_sparse_array(W[:350, :350]), hide(TRUTH[:350] % 2, 5))
    assert np.array_equal(model.predict(None, edges=W[350:, :350]), TRUTH[350:] % 2)
    assert np.array_equal(model.extend(None, edges=W[350:]).transduction_, TRUTH % 2)


def test_evaluate_and_tune_use_the_network_of_the_fit():
    frame = pd.DataFrame(ATTRIBUTES, NAMES)
    model, y = CLGC().fit(frame, Y, graph=W), pd.Series(Y, NAMES)
    assert evaluate(model, frame[::-1], y).accuracy > 0.9
    assert accuracy(tune(model, frame, y), Y, TRUTH) > 0.95
    with pytest.raises(InputError, match=r"clone\(model\)"):
        evaluate(model, frame * -1, Y)
    assert evaluate(clone(model), frame * -1, Y, graph=W).accuracy > 0.9


def test_evaluate_uses_the_guesses_of_the_fit():
    model = CLGC().fit(ATTRIBUTES, Y, guesses=TRUTH)
    assert evaluate(model, ATTRIBUTES, Y).accuracy > 0.9 > evaluate(CLGC(), ATTRIBUTES, Y).accuracy


def test_evaluate_takes_a_pipeline():
    stretched = FRAME.to_numpy() * [1, 1, 1, 1, 20]
    found = evaluate(make_pipeline(StandardScaler(), CLGC()), stretched, Y)
    assert found.accuracy > 0.9
    assert np.mean(found.probabilities.argmax(axis=1) == Y[found.rows]) == found.accuracy


@pytest.mark.parametrize("cv", [LabeledKFold(4), 4])
def test_cross_val_predict_gives_labels_and_refuses_wrong_probabilities(cv):
    assert np.mean(cross_val_predict(CLGC(), FRAME, Y, cv=cv) == TRUTH) > 0.95
    with pytest.raises(InputError, match="evaluate"):
        cross_val_predict(CLGC(), FRAME, Y, cv=cv, method="predict_proba")
    assert cross_val_predict(CLGC(), FRAME, TRUTH, cv=cv, method="predict_proba").shape == (400, 4)


def cells(rows, genes):
    frame = FRAME.iloc[rows][genes]
    obs = pd.DataFrame(
        {"kind": pd.Categorical(TRUTH[rows].astype(str))}, frame.index.astype(object)
    )
    own_space = {"X_pca": RANDOM.normal(size=(len(frame), 3))}
    return anndata.AnnData(frame.to_numpy(), obs, pd.DataFrame(index=genes), obsm=own_space)


def test_a_query_is_annotated_from_a_reference_over_the_shared_genes():
    query = cells(slice(300, None), [*"dcba"])
    query.X[0] = -50
    with pytest.warns(UserWarning, match="1 of 100 rows are unreached"):
        annotate(query, "kind", reference=cells(slice(300), [*"abcde"]))
    assert np.mean(query.obs.clgc.astype(str) == query.obs.kind.astype(str)) > 0.95
    assert query.obs.clgc_novelty.argmax() == 0
    assert query.uns["clgc"]["used"] == "X, over 4 shared var_names"


def test_a_reference_in_other_units_or_names_is_refused():
    query, reference = cells(slice(300, None), [*"abcd"]), cells(slice(300), [*"abcd"])
    query.X = query.X.round()
    with pytest.raises(InputError, match="raw counts"):
        annotate(query, "kind", reference=reference)
    query.var_names = [*"ABCD"]
    with pytest.raises(InputError, match="share only 0"):
        annotate(query, "kind", reference=reference)


@pytest.mark.parametrize("width", [1320, 2048, 4096])
def test_wide_rows_of_bits_find_their_neighbours(width):
    group = np.arange(1200) // 12
    bits = RANDOM.integers(0, 2, (100, 2 * width))[group] ^ (
        RANDOM.random((1200, 2 * width)) < 0.003
    )
    starts, ends = build_graph(bits.astype("f4"), neighbors="blocks").weights.nonzero()
    assert np.mean(group[starts] == group[ends]) > 0.99

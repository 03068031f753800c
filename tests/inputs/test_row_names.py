"""Things that have names are joined by name, or refused."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs
from scipy import sparse

import sparse_clgc as sc
from sparse_clgc import CLGC, GraphRegressor, InputError, build_graph, load

X, Y, TRUTH = blobs(120, per_class=5)
INDEXES = {
    "text": pd.Index([f"row{i}" for i in range(120)]),
    "gaps": pd.Index(1000 + 3 * np.arange(120)),
    "days": pd.date_range("2020-01-01", periods=120),
    "pairs": pd.MultiIndex.from_product([range(12), list("abcdefghij")]),
}
FRAME = pd.DataFrame(X, INDEXES["text"])
WEIGHTS = 1.0 + np.arange(120) % 3


def named(values, index=FRAME.index):
    return pd.Series(values, index).sample(frac=1, random_state=1)


@pytest.fixture(scope="module")
def plain():
    return CLGC().fit(X, Y, WEIGHTS)


@pytest.mark.parametrize("kind", INDEXES)
def test_an_index_in_another_order(kind, plain, tmp_path):
    frame = FRAME.set_axis(INDEXES[kind])
    y, weights = named(Y, frame.index), named(WEIGHTS, frame.index)
    (model := CLGC().fit(frame, y, weights)).save(tmp_path / "model")
    for fitted in (
        model,
        CLGC().fit(build_graph(frame), y, weights),
        CLGC().fit(X, y, weights, graph=build_graph(frame)),
        CLGC().fit(frame, y[y >= 0], weights),
        CLGC().fit(frame, dict(y[y >= 0]), weights),
        load(tmp_path / "model").refit(y, weights),
    ):
        assert_allclose(fitted.scores_, plain.scores_, atol=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        lambda wrap: GraphRegressor().fit_predict(FRAME, wrap(np.where(Y < 0, np.nan, X[:, 0]))),
        lambda wrap: CLGC().fit(FRAME, Y).score(FRAME, wrap(TRUTH)),
        lambda wrap: CLGC().fit(FRAME.rename(str.upper), Y).extend(FRAME + 0.5, wrap(Y)).scores_,
        lambda wrap: sc.evaluate(CLGC(), FRAME, Y, groups=wrap(np.arange(120) // 2)).interval,
        lambda wrap: sc.smooth(FRAME, wrap(X[:, 0])),
        lambda wrap: sc.theta(FRAME, wrap(WEIGHTS)) @ wrap(X[:, 0]),
        lambda wrap: sc.relevance(FRAME, wrap(Y == 1)),
        lambda wrap: sc.suggest(FRAME, 5, y=wrap(Y)),
    ],
)
def test_every_function_joins_by_the_index(call):
    assert_allclose(call(named), call(np.asarray))


def test_an_extended_model_knows_all_its_names():
    model = CLGC().fit(FRAME[:100], Y[:100]).extend(FRAME[100:])
    assert_array_equal(model.refit(named(TRUTH)).transduction_, TRUTH)


@given(st.permutations(range(12)), st.permutations(range(12)), st.sampled_from([0, 50]))
def test_labels_never_land_on_another_row(first, second, start):
    table = pd.DataFrame({"x": np.arange(12.0), "y": np.arange(12) // 6}, start + np.arange(12))
    rows, y = table.iloc[list(first)], table.y.iloc[list(second)]
    try:
        assert_array_equal(CLGC().fit_predict(rows[["x"]], y), rows.y)
    except InputError as error:
        assert not start and "by position" in str(error)


def test_unrelated_names_go_by_position(plain):
    frame = FRAME.set_axis(INDEXES["gaps"])
    for rows, index in ((frame, None), (frame, INDEXES["text"]), (X, np.arange(120)[::-1])):
        assert_allclose(CLGC().fit(rows, pd.Series(Y, index), WEIGHTS).scores_, plain.scores_)
    by_number = {row: Y[row] for row in np.flatnonzero(Y >= 0)}
    assert_allclose(CLGC().fit(frame, by_number, WEIGHTS).scores_, plain.scores_)


@pytest.mark.parametrize(
    ("rows", "y", "cause"),
    [
        (pd.DataFrame(X), pd.Series(Y)[::-1], "by name or by position"),
        (pd.DataFrame(X)[::-1], pd.Series(Y), "by name or by position"),
        (pd.DataFrame(X)[::-1], {3: "a", 9: "b"}, "index or row numbers"),
        (FRAME, pd.Series(Y, [*FRAME.index[1:], "other"]), "also 'other'"),
        (FRAME, {"row3": "a", "other": "b"}, "'other' is not in X's index"),
        (FRAME.set_axis(["a", "b"] * 60), pd.Series(Y, ["b", "a"] * 60), "by position"),
    ],
)
def test_what_has_two_readings_is_refused(rows, y, cause):
    with pytest.raises(InputError, match=cause):
        CLGC().fit(rows, y)


@pytest.mark.parametrize("nodes", ["dcba", [3, 2, 1, 0], [(1, 1), (1, 0), (0, 1), (0, 0)]])
def test_nodes_keep_their_names(nodes, tmp_path):
    network, y = nx.path_graph(nodes), {nodes[3]: "end", nodes[0]: "start"}
    build_graph(network).save(tmp_path / "graph")
    CLGC().fit(network, y).save(tmp_path / "model")
    for model in (CLGC().fit(load(tmp_path / "graph"), y), load(tmp_path / "model").refit(y)):
        assert model.transduction_.tolist() == ["start", "start", "end", "end"]


def test_pandas_beside_a_network():
    network, y = nx.path_graph("dcba"), pd.Series({"a": 0, "b": -1, "c": -1, "d": 1})
    assert CLGC().fit_predict(network, y).tolist() == [1, 1, 0, 0]
    features = pd.DataFrame({"x": [0.0, 1, 5, 6]}, y.index)
    with pytest.raises(InputError, match=r"X.reindex\(list\(graph\)\)"):
        CLGC().fit(features, y, graph=network)
    model = CLGC().fit(features.reindex(list(network)), y, graph=network)
    assert model.transduction_.tolist() == [1, 1, 0, 0]


def test_parallel_edges_count_once_and_may_be_distances():
    lengths = [(0, 1, 1.0), (1, 2, 50.0), (1, 2, 60.0), (2, 3, 2.0), (3, 4, 1.0), (4, 5, 1.0)]
    (network := nx.MultiGraph()).add_weighted_edges_from(lengths)
    assert build_graph(network).weights[1, 2] == build_graph(network).weights[2, 1] == 60
    a, b, length = np.delete(lengths, 2, axis=0).T
    matrix = sparse.csr_array((length, (a.astype(int), b.astype(int))), (6, 6))
    expected = CLGC(metric="precomputed").fit(matrix + matrix.T, [0, -1, -1, -1, -1, 1])
    model = CLGC(metric="precomputed").fit(network, {0: 0, 5: 1})
    assert_allclose(model.scores_, expected.scores_)
    assert_array_equal(model.predict(network), expected.transduction_)


@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
def test_a_changed_x_gives_no_answer(wrap, tmp_path):
    model = CLGC().fit(rows := wrap(X), Y)
    rows *= 2
    for call in (model.predict, model.extend, lambda _: model.save(tmp_path / "model")):
        with pytest.raises(InputError, match="X has changed"):
            call(X + 0.1)


@pytest.mark.parametrize("spell", [float, int, str])
def test_minus_one_beside_blanks(spell):
    y = [None if code < 0 else spell(code - 1) for code in Y]
    with pytest.raises(InputError, match="both -1 and blanks"):
        CLGC().fit(X, y)
    assert len(CLGC(unlabeled=None).fit(X, y).classes_) == 3
    assert len(CLGC(unlabeled=-1).fit(X, y).classes_) == 2


def test_among_words_minus_one_is_unknown_and_auto_is_a_class():
    y = np.array(["auto", "manual", None, -1], object)[Y]
    assert CLGC().fit(X, y).classes_.tolist() == ["auto", "manual"]

"""Networks meet their rows by name, and the rows keep their names."""

import datetime

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sparse_clgc import CLGC, build_graph, load
from sparse_clgc.core.runtime.errors import InputError

EDGES = nx.to_pandas_edgelist(nx.ring_of_cliques(3, 8)).sample(frac=1, random_state=1)
TRUTH = np.arange(24) // 8
Y = np.where(np.arange(24) % 8 == 4, TRUTH, -1)
X = np.random.default_rng(0).normal(size=(24, 2))
DAYS = pd.date_range("2021-03-20", periods=24, name="day")


@pytest.mark.parametrize("spelling", [int, str])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_nodes_that_are_row_numbers(spelling, container):
    network = nx.from_pandas_edgelist(EDGES.map(spelling))
    expected = CLGC().fit(X, Y, graph=EDGES).scores_
    assert np.allclose(CLGC().fit(container(X), Y, graph=network).scores_, expected, atol=1e-5)
    with pytest.raises(InputError, match="another order"):
        CLGC().fit(container(X), Y, graph=build_graph(network))


def test_an_array_of_labels_beside_shuffled_numbers():
    with pytest.warns(UserWarning, match=r"order of list\(graph\)"):
        CLGC().fit(nx.from_pandas_edgelist(EDGES), Y)


def test_no_edge_of_a_new_row_is_dropped():
    model = CLGC().fit(X, Y, graph=EDGES)
    with pytest.raises(InputError, match="fitted nodes 0 and 20"):
        model.extend(X[:1], edges=pd.DataFrame({"source": [0], "target": [20]}))
    whole = pd.concat([EDGES, pd.DataFrame({"source": [24, 24], "target": [20, 21]})])
    assert model.predict(np.zeros((1, 2)), edges=whole).tolist() == [2]


@pytest.mark.parametrize(
    "index",
    [
        DAYS.tz_localize("Europe/Oslo"),
        DAYS.to_period("D"),
        DAYS - DAYS[0],
        pd.interval_range(0, 24),
        pd.MultiIndex.from_product([DAYS[:12], ["am", "pm"]], names=["day", "half"]),
        pd.Index([datetime.date(2020, 1, day) for day in range(1, 25)]),
    ],
)
def test_names_come_back_from_a_file_and_from_extend(tmp_path, index):
    frame = pd.DataFrame(X + 5 * TRUTH[:, None], index)
    CLGC().fit(frame[:22], Y[:22]).save(tmp_path / "m.npz")
    model = load(tmp_path / "m.npz")
    for found in (model.to_frame().index, model.extend(frame[22:]).to_frame().index):
        assert found.equals(index[: len(found)]) and found.names == index.names


def test_other_containers_are_refused_by_name():
    foreign = type("Graph", (), {"__module__": "igraph"})()
    for rows, y, graph, cause in [
        (EDGES.assign(weight=1), {0: "a", 9: "b"}, None, "list of edges"),
        (foreign, Y, None, "igraph"),
        (X, Y, foreign, "igraph"),
        (X, sparse.csr_array(TRUTH[:, None]), None, "sparse column"),
    ]:
        with pytest.raises(InputError, match=cause):
            CLGC().fit(rows, y, graph=graph)

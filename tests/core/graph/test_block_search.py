"""The block search, against all pairs of distances."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from samples import hide
from scipy import sparse
from scipy.spatial.distance import cdist

from sparse_clgc import CLGC, build_graph, load
from sparse_clgc.cli.scaling import mixture
from sparse_clgc.core.graph import search
from sparse_clgc.core.graph.build import graph_from_neighbors
from sparse_clgc.core.graph.search.scan import Groups, scan, scan_lists
from sparse_clgc.core.graph.space import Space
from sparse_clgc.graphs.graph import unwrap

RANDOM = np.random.default_rng(0)
X, TRUTH = mixture(6000)


@given(st.integers(1, 70), st.integers(1, 40), st.integers(1, 90), st.integers(0, 2**16))
def test_a_scan_keeps_the_nearest_of_each_rows_blocks(n_features, k, n_points, seed):
    rng = np.random.default_rng(seed)
    queries, points = (rng.normal(size=(n, n_features)).astype("f4") for n in (17, n_points))
    cuts = np.unique([0, *rng.integers(n_points, size=3), n_points])
    blocks = Groups.between(rng.permutation(n_points), cuts)
    visits = rng.random((len(cuts) - 1, 17)) < 0.7
    visitors = Groups.between(np.nonzero(visits)[1], np.append(0, visits.sum(axis=1).cumsum()))
    lists = scan_lists(17, k)
    scan(lists, k, queries, visitors, points, blocks)

    met = np.repeat(visits, np.diff(cuts), axis=0)[np.argsort(blocks.rows)].T
    squared = np.where(met, cdist(queries, points, "sqeuclidean"), np.inf)
    squared = np.column_stack([squared, np.full((17, k), np.inf)])
    expected = np.sort(squared, axis=1)[:, :k]
    # The codes are good to a small part of the longest steps.
    error = 0.03 * (cdist(queries, points).max() * cdist(points, points).max()) + 1e-3
    np.testing.assert_allclose(lists[1][:, :k], expected, atol=error)
    found = np.take_along_axis(squared, lists[0][:, :k], 1)
    np.testing.assert_allclose(found, lists[1][:, :k], atol=error)


def test_the_codes_serve_without_avx2():
    test = f"{__file__}::test_a_scan_keeps_the_nearest_of_each_rows_blocks"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    subprocess.run(command, env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)


def true_recall(graph, X, metric="euclidean"):
    distances = cdist(X[::5], X, metric)
    listed = unwrap(graph).lists.indices
    assert all(len({row, *others}) == 1 + len(others) for row, others in enumerate(listed.tolist()))
    farthest = np.sort(distances, axis=1)[:, [listed.shape[1]]]
    return np.mean(np.take_along_axis(distances, listed[::5], 1) <= farthest * (1 + 1e-5))


CASES = {
    "mixture": (X, {}),
    "cosine": (X, {"metric": "cosine"}),
    "long lists": (X, {"n_neighbors": 40}),
    "tight clusters far apart": (X + 3000 * RANDOM.normal(size=(4, 32))[TRUTH % 4], {}),
    "outliers": (X * np.where(np.arange(6000) % 500, 1, 1e6)[:, None], {}),
    "noise": (RANDOM.normal(size=(6000, 60)), {}),
    "wide": (X @ RANDOM.normal(size=(32, 300)), {}),
    "ties": (np.unique(RANDOM.integers(2, size=(6000, 18)), axis=0), {}),
    "a few rows": (X[:12], {}),
}


@pytest.mark.parametrize("name", CASES)
def test_the_recall_is_high_and_is_what_it_reports(name):
    points, options = CASES[name]
    graph = build_graph(points, neighbors="blocks", recall=0.98, **options)
    found = true_recall(graph, points, options.get("metric", "euclidean"))
    assert found > 0.975
    assert graph.recall == pytest.approx(found, abs=0.015)


@pytest.mark.parametrize("recall", [0.6, "auto", 0.95])
def test_the_search_works_as_hard_as_it_is_asked_to(recall, monkeypatch):
    monkeypatch.setattr(search, "BLOCKS", replace(search.BLOCKS, least_pairs=(0, 0)))
    points, aim = CASES["noise"][0], 0.8 if recall == "auto" else recall
    assert aim - 0.02 < true_recall(build_graph(points, recall=recall), points) < aim + 0.16


def test_small_tight_clusters_far_apart_keep_their_own_neighbours():
    points = X + 1e3 * RANDOM.normal(size=(150, 32))[np.arange(6000) % 150]
    assert true_recall(build_graph(points), points) > 0.95


def test_threads_change_nothing():
    one, two = (build_graph(X, neighbors="blocks", n_jobs=n).weights for n in (1, 2))
    assert not (one != two).nnz


@pytest.mark.parametrize(
    ("shape", "metric", "expected"),
    [
        ((4000, 32), "euclidean", "exact"),
        ((20_000, 32), "euclidean", "blocks"),
        ((2000, 50_000), "euclidean", "blocks"),
        ((70_000, 784), "euclidean", "blocks"),
        ((1_000_000, 32), "cosine", "blocks"),
        ((1_000_000, 32), "manhattan", "approximate"),
    ],
)
def test_auto_by_size(shape, metric, expected):
    space = Space(metric, True, 0.0, 1.0)
    assert search.choose_search(space, np.broadcast_to(0, shape)).name == expected


@pytest.mark.filterwarnings("ignore:.*recall")
def test_auto_leaves_the_blocks_if_the_sample_predicts_too_much(monkeypatch):
    monkeypatch.setattr(
        search, "BLOCKS", replace(search.BLOCKS, descent_pairs=2000, compiling_work=0)
    )
    assert build_graph(X).neighbors == "blocks"
    assert build_graph(RANDOM.normal(size=X.shape), recall=0.95).neighbors == "approximate"


def test_a_model_is_saved_and_takes_new_rows(tmp_path):
    y = hide(TRUTH[:5000], 5)
    CLGC(neighbors="blocks").fit(X[:5000], y).save(tmp_path / "m.npz")
    model = load(tmp_path / "m.npz")
    expected = CLGC(neighbors="exact").fit(X[:5000], y).predict(X[5000:])
    assert np.mean(model.predict(X[5000:]) == expected) > 0.98
    assert true_recall(model.extend(X[5000:]).graph_, X) > 0.97


def test_what_the_blocks_cannot_search():
    wide = sparse.random_array((50, 5000), density=0.01, rng=0)
    for data, metric in ((X[:50], "manhattan"), (wide, "euclidean")):
        with pytest.raises(ValueError, match='Use neighbors="auto"'):
            build_graph(data, metric=metric, neighbors="blocks")


def test_w_is_the_same_in_the_searchs_order_with_copies_and_empty_rows():
    points = np.vstack([np.zeros((2, 32)), X[:3000], X[100:400]])
    graph = unwrap(build_graph(points, metric="cosine", neighbors="blocks"))
    breadth_first = graph_from_neighbors(replace(graph.lists, cells=None), graph.options)
    assert not np.array_equal(graph.order, breadth_first.order)
    assert not (graph.in_user_order() != breadth_first.in_user_order()).nnz

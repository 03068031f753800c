"""The inverted index of sparse rows, against scikit-learn's distances."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise_distances

from sparse_clgc import CLGC, InputError, build_graph, load
from sparse_clgc.core.graph import search
from sparse_clgc.core.graph.search import approximate
from sparse_clgc.core.graph.search.inverted import InvertedSearch
from sparse_clgc.core.graph.search.postings import Postings
from sparse_clgc.core.graph.space import Space

EUCLIDEAN = Space("euclidean", False, 0.0, 1.0)
SHALLOW = InvertedSearch(least_reads=(20, 0))


def documents(n_rows, seed=0):
    """Return weighted words, of which each of three topics has its own common ones."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(3, size=n_rows)
    words = (rng.zipf(1.3, (n_rows, 20)) + 700 * topics[:, None]) % 2100
    places = np.repeat(np.arange(n_rows), 20), words.ravel()
    weights = rng.uniform(0.5, 1.5, words.size).astype(np.float32)
    return sparse.csr_array((weights, places), (n_rows, 2100)), topics


def true_distances(X, k):
    distances = pairwise_distances(X.astype(float))
    np.fill_diagonal(distances, np.inf)
    return np.sort(distances)[:, :k]


@pytest.mark.parametrize("seed", range(8))
def test_the_whole_index_is_exact_for_any_signs_lengths_and_empty_rows(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(8, 200), rng.integers(50, 300)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.02) * rng.lognormal(size=(shape[0], 1))
    X = sparse.csr_array(X.astype(np.float32))
    (_, found), _ = Postings.build(X).nearest(EUCLIDEAN, X, 5, np.inf, np.arange(shape[0]))
    np.testing.assert_allclose(found, true_distances(X, 5), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("aim", [0.6, 0.95])
def test_the_recall_is_met_and_truly_reported(aim):
    X, _ = documents(2000)
    found = replace(SHALLOW, recall=aim).among(EUCLIDEAN, X, 10, 0)
    recall = np.mean(found.lists[1] <= true_distances(X, 10)[:, -1:] * (1 + 1e-5))
    assert aim - 0.03 < recall < aim + 0.25
    assert found.recall == pytest.approx(recall, abs=0.04)


def gene_counts(n_rows, n_genes=1100):
    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(size=(n_rows, 4)) @ rng.normal(size=(4, n_genes)) / 2 - 1)
    return sparse.csr_array(np.log1p(rng.poisson(rates)).astype(np.float32))


def true_recall(X, found):
    listed = np.take_along_axis(pairwise_distances(X.astype(float)), found.lists[0], axis=1)
    np.testing.assert_allclose(found.lists[1], listed, rtol=1e-4)
    return np.mean(listed <= true_distances(X, 10)[:, -1:] * (1 + 1e-5))


def test_mostly_common_columns_are_searched_in_a_dense_copy(monkeypatch):
    X, asked = gene_counts(1500), []
    nearest = Postings.nearest

    def counted(self, space, queries, *others):
        asked.append(queries.shape[0])
        return nearest(self, space, queries, *others)

    monkeypatch.setattr(Postings, "nearest", counted)
    found = InvertedSearch(0.8, may_give_up=True).among(EUCLIDEAN, X, 10, 0)
    assert max(asked) < 1500
    assert true_recall(X, found) > 0.8
    assert found.recall == pytest.approx(true_recall(X, found), abs=0.05)


@pytest.mark.parametrize(
    ("X", "is_refined"), [(documents(1000)[0], True), (gene_counts(2000), False)]
)
def test_pynndescent_takes_over_and_starts_only_from_useful_lists(X, is_refined, monkeypatch):
    efforts, descend = [], approximate.descend

    def densely(points, metric, seed, effort):
        """pynndescent would compile its sparse code for a minute."""
        efforts.append(effort)
        return descend(points.toarray(), metric, seed, effort)

    monkeypatch.setattr(approximate, "descend", densely)
    limits = {"descent_reads": 30, "compiling_reads": 0, "most_dense_cells": 0, "usual_reads": 20}
    found = replace(SHALLOW, recall=0.9, may_give_up=True, **limits).among(EUCLIDEAN, X, 10, 0)
    assert ("init_graph" in efforts[0]) == is_refined
    assert true_recall(X, found) > 0.85


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_neither_threads_nor_batches_nor_saving_change_an_answer(metric, tmp_path):
    X, topics = documents(1500)
    y = np.where(np.arange(1200) < 30, topics[:1200], -1)
    one, two = (
        CLGC(metric=metric, neighbors="inverted", n_jobs=n).fit(X[:1200], y) for n in (1, 2)
    )
    assert (one.graph_.weights != two.graph_.weights).nnz == 0
    np.testing.assert_allclose(one.label_distributions_, two.label_distributions_, atol=1e-5)
    assert np.mean(one.predict(X[1200:]) == topics[1200:]) > 0.95
    one.save(tmp_path / "model.npz")
    few = load(tmp_path / "model.npz").predict_proba(X[1200:1203])
    np.testing.assert_allclose(few, one.predict_proba(X[1200:])[:3], atol=1e-5)
    one.extend(X[1200:])
    assert np.mean(one.transduction_ == topics) > 0.95


@pytest.mark.parametrize(("n_rows", "expected"), [(2000, "exact"), (50_000, "inverted")])
def test_auto_takes_it_for_many_sparse_rows(n_rows, expected):
    assert search.choose_search(EUCLIDEAN, documents(n_rows)[0]).name == expected


def test_dense_rows_are_refused_with_the_cure():
    with pytest.raises(InputError, match="needs a sparse matrix.*auto"):
        build_graph(np.eye(30), neighbors="inverted")


@pytest.mark.parametrize("seed", range(4))
def test_a_column_lists_its_rows_by_their_shares_and_ties_by_row(seed):
    rng = np.random.default_rng(seed)
    X = (rng.integers(-3, 4, (700, 6)) * rng.lognormal(0, 4 * (seed % 2), (700, 6))).astype("f4")
    postings = Postings.build(sparse.csr_array(X))
    indptr, rows, values = postings.columns
    for column, listed in enumerate(np.split(rows, indptr[1:-1])):
        used = np.flatnonzero(X[:, column])
        shares = np.abs(X[used, column]) / np.sqrt(postings.squared_norms[used])
        np.testing.assert_array_equal(listed, used[np.argsort(-shares, kind="stable")])
        np.testing.assert_array_equal(
            values[indptr[column] : indptr[column + 1]], X[listed, column]
        )


def test_rows_that_tie_on_rare_words_are_told_apart_without_reading_the_common_ones():
    rng, n_rows = np.random.default_rng(0), 3000
    rare = 3 * np.eye(20)[rng.integers(20, size=n_rows)]
    X = sparse.csr_array(np.hstack([rare, 0.3 * rng.random((n_rows, 8))]), dtype=np.float32)
    search = InvertedSearch(0.9, least_reads=(200, 0))
    depth = search._choose_depth(EUCLIDEAN, Postings.build(X), np.arange(200), 10)
    assert depth < X.nnz / 10
    assert true_recall(X, search.among(EUCLIDEAN, X, 10, 0)) > 0.85


def test_batches_of_candidates_change_no_list(monkeypatch):
    X, _ = documents(500)
    whole = SHALLOW.among(EUCLIDEAN, X, 10, 0).lists
    monkeypatch.setattr("sparse_clgc.core.graph.search.postings._CANDIDATES_AT_ONCE", 5000)
    np.testing.assert_array_equal(SHALLOW.among(EUCLIDEAN, X, 10, 0).lists, whole)

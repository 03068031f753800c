"""Objects and options that are easy to misread: the right answer, or a message."""

import anndata
import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph

from sparse_clgc import CLGC, GFHF, LGC, annotate, build_graph, evaluate, load, suggest, tune
from sparse_clgc.core.runtime.errors import InputError

# pytest turns any warning into an error, so every plain call also tests for a false alarm.
X, y, truth = blobs(240, per_class=5)
NAMES = np.array(["B", "NK", "T", None], object)


@pytest.fixture(scope="module")
def plain():
    return CLGC().fit(X, y)


def vector_frame(kind):
    if kind.startswith("polars"):
        polars = pytest.importorskip("polars")
        vectors = X[:, 1:3] if kind == "polars array" else X[:, 1:3].tolist()
        return polars.DataFrame({"a": X[:, 0], "v": vectors, "z": X[:, 3]})
    vectors = list(X[:, 1:3]) if kind == "arrays" else X[:, 1:3].tolist()
    if kind == "arrow":
        arrow = pytest.importorskip("pyarrow")
        vectors = pd.Series(vectors, dtype=pd.ArrowDtype(arrow.list_(arrow.float64())))
    return pd.DataFrame({"a": X[:, 0], "v": vectors, "z": X[:, 3]})


@pytest.mark.parametrize("kind", ["arrays", "lists", "arrow", "polars list", "polars array"])
def test_a_column_of_vectors(kind, plain):
    frame = vector_frame(kind)
    model = CLGC().fit(frame, y)
    assert model.feature_names_in_.tolist() == ["a", "v[0]", "v[1]", "z"]
    assert_allclose(model.scores_, plain.scores_)
    assert_array_equal(model.predict(frame[:7]), plain.transduction_[:7])
    assert (build_graph(frame["v"]).weights != build_graph(X[:, 1:3]).weights).nnz == 0


@pytest.mark.parametrize(
    ("cell", "message"), [(None, "row 2 does not"), ([1.0], "row 2"), (["a", "b"], "not of numb")]
)
def test_a_bad_vector_is_named(cell, message):
    frame = pd.DataFrame({"v": [[0.0, 1.0], [1.0, 1.0], cell, [2.0, 0.0]]})
    with pytest.raises(InputError, match=f"'v'.*{message}"):
        build_graph(frame)


def test_mixed_column_names(plain):
    frame = pd.DataFrame(X, columns=["age", 1, 2.5, "dose"])
    model = CLGC().fit(frame, y)
    assert model.feature_names_in_.tolist() == ["age", "1", "2.5", "dose"]
    assert_allclose(model.predict_proba(frame + 0.1), plain.predict_proba(X + 0.1))


@pytest.mark.parametrize("metric", ["dot", "direct_cosine"])
def test_other_names_of_the_cosine(metric):
    found, wanted = (build_graph(7 * X, metric=name).weights for name in (metric, "cosine"))
    assert (found != wanted).nnz == 0


@pytest.mark.parametrize("metric", ["kantorovich", "wasserstein", "sinkhorn"])
def test_metrics_that_need_costs_are_refused(metric):
    with pytest.raises(InputError, match="cost matrix.*precomputed"):
        build_graph(abs(X), metric=metric)


def test_haversine_takes_radians():
    degrees = np.random.default_rng(0).uniform([-60, -180], [70, 180], (80, 2))
    radians, east = np.radians(degrees), degrees[:, 1] > 0
    with pytest.raises(InputError, match="np.radians"):
        build_graph(degrees, metric="haversine")
    with pytest.raises(InputError, match="two columns"):
        build_graph(X / 100, metric="haversine")
    model = CLGC(metric="haversine").fit(radians, east)
    assert model.predict(np.radians([[10, 90], [10, -90]])).tolist() == [True, False]
    with pytest.raises(InputError, match="np.radians"):
        model.predict([[10, 90]])


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_distances_given_as_weights(metric):
    listed = kneighbors_graph(X, 10, mode="distance", metric=metric)
    for distances in (pairwise_distances(X, metric=metric), listed.maximum(listed.T)):
        with pytest.warns(UserWarning, match="look like distances"):
            build_graph(distances, affinity="precomputed")


def test_similarities_are_not_taken_for_distances(digits_graph):
    wine = load_wine().data
    hubs = nx.to_scipy_sparse_array(nx.barabasi_albert_graph(2000, 4, 0))
    scale = sparse.diags_array(hubs.sum(axis=1) ** -0.5)
    dense = [1 / (1 + pairwise_distances(X)), 2 - pairwise_distances(wine, metric="cosine")]
    for W in (
        *(similar - np.diag(similar.diagonal()) for similar in dense),
        digits_graph.weights,
        scale @ hubs @ scale,
        nx.to_scipy_sparse_array(nx.les_miserables_graph()),
    ):
        assert abs(build_graph(W, affinity="precomputed").weights - W).max() < 1e-9


def test_one_column_far_wider_than_the_others():
    stamps = np.random.default_rng(0).uniform(0, 1e9, (len(X), 1))
    words = sparse.random_array((len(X), 3000), density=0.01, rng=0)
    for data, column in ((np.hstack([X, stamps]), 4), (sparse.hstack([words, stamps]), 3000)):
        with pytest.warns(UserWarning, match=f"column {column} varies.*Standardise"):
            build_graph(data)


def test_ordinary_scales_pass():
    outlier = X.copy()
    outlier[0, 0] = 1e12
    idle = np.hstack([X, 1e-12 * X, 1e-12 * X])
    for data in (load_breast_cancer().data, outlier, idle, sparse.csr_array((30, 2000))):
        assert build_graph(data).n_rows == data.shape[0]


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_nearly_parallel_rows(metric, tmp_path):
    rows, labels, classes = blobs(600, features=8, spread=2)
    rows += 1e9 * np.arange(1, 9)
    exact = CLGC(metric=metric, neighbors="exact").fit(rows, labels)
    model = CLGC(metric=metric, neighbors="approximate").fit(rows, labels)
    edges = exact.graph_.weights > 0
    assert (edges != (model.graph_.weights > 0)).nnz < 0.02 * edges.nnz
    assert np.mean(model.transduction_ == classes) > 0.98
    model.save(tmp_path / "model.npz")
    assert np.mean(load(tmp_path / "model.npz").predict(rows + 0.01) == classes) > 0.98


def test_empty_rows_among_nearly_parallel_ones():
    rows, labels, _ = blobs(300, features=8)
    rows = np.vstack([rows + 1e9, np.zeros((400, 8))])
    with pytest.warns(UserWarning, match="400 of 700 rows are unreached"):
        model = CLGC(metric="cosine", neighbors="approximate").fit(rows, [*labels, *[-1] * 400])
    assert model.reached_[:300].all()


def cells(**slots):
    index = pd.Index([f"cell{i}" for i in range(len(X))], dtype=object)
    kinds = pd.Categorical(NAMES[y], pd.Index(NAMES[:3], dtype=object))
    return anndata.AnnData(obs=pd.DataFrame({"kind": kinds}, index), **slots)


def write(adata, path):
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(path)


@pytest.mark.parametrize(
    ("key", "model"),
    [("distances", None), ("scvi_distances", None), ("gaps", CLGC(metric="precomputed"))],
)
def test_annotate_reads_distances(key, model):
    distances = kneighbors_graph(X, 14, mode="distance")
    adata = cells(obsp={key: distances})
    annotate(adata, "kind", use_rep=key, model=model)
    wanted = CLGC(metric="precomputed").fit(distances, y)
    assert_allclose(adata.obs["clgc_confidence"], wanted.confidence_)


def test_the_command_reads_distances(run):
    distances = kneighbors_graph(X, 14, mode="distance")
    write(cells(obsp={"distances": distances}), "in.h5ad")
    options = ["--label-column", "kind", "--use-rep", "distances"]
    assert run("label", "in.h5ad", *options, "-o", "out.h5ad")[0] == 0
    wanted = CLGC(metric="precomputed").fit(distances, y)
    found = anndata.read_h5ad("out.h5ad").obs["clgc_confidence"]
    assert_allclose(found, wanted.confidence_, atol=1e-4)


@pytest.mark.parametrize("backed", [None, "r"])
@pytest.mark.parametrize(
    "slots", [{"X": X}, {"X": sparse.csr_matrix(X)}, {"obsm": {"X_scvi": X}}], ids=range(3)
)
def test_backed_or_without_X(slots, backed, plain, tmp_path):
    write(cells(**slots), tmp_path / "in.h5ad")
    adata = anndata.read_h5ad(tmp_path / "in.h5ad", backed=backed)
    copied = annotate(adata, "kind", copy=True)
    assert "clgc" not in adata.obs
    annotate(adata, "kind")
    for result in (copied, adata):
        assert result.obs["clgc"].tolist() == NAMES[plain.transduction_].tolist()


def test_several_tables_and_no_X():
    with pytest.raises(InputError, match="use_rep.*X_scvi.*X_umap"):
        annotate(cells(obsm={"X_scvi": X, "X_umap": X[:, :2]}), "kind")


def test_nullable_strings_in_obs_are_kept(run, plain):
    adata = cells(obsm={"X_scvi": X})
    adata.obs["barcode"] = pd.array([None, *adata.obs_names[1:]], "string")
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad("in.h5ad", convert_strings_to_categoricals=False)
    for source, target in (("in.h5ad", "out.h5ad"), ("out.h5ad", "again.h5ad")):
        assert run("label", source, "--label-column", "kind", "-o", target)[0] == 0
        obs = anndata.read_h5ad(target).obs
        assert list(obs) == ["kind", "barcode", "clgc", "clgc_confidence", "clgc_status"]
        assert obs["barcode"].equals(anndata.read_h5ad("in.h5ad").obs["barcode"])
        assert obs["clgc"].tolist() == NAMES[plain.transduction_].tolist()


def test_obs_in_the_first_format(run, plain):
    write(cells(X=X), "in.h5ad")
    with h5py.File("in.h5ad", "r+") as file:
        del file["obs/kind"]
        file["obs/kind"] = y
        file["obs"].attrs["encoding-version"] = "0.1.0"
    assert run("label", "in.h5ad", "--label-column", "kind", "-o", "out.h5ad")[0] == 0
    assert_array_equal(anndata.read_h5ad("out.h5ad").obs["clgc"].astype(int), plain.transduction_)


@pytest.mark.parametrize(
    "call",
    [
        lambda model, adata: evaluate(model, adata, "kind"),
        lambda model, adata: tune(model, adata, "kind"),
        lambda model, adata: suggest(adata, 3),
        lambda model, adata: model.predict(adata),
        lambda model, adata: build_graph(adata),
    ],
)
def test_anndata_as_X_is_refused(call, plain):
    with pytest.raises(InputError, match="X is an AnnData. Use annotate"):
        call(plain, cells(X=X))


@pytest.mark.parametrize("power", [1, 3])
@pytest.mark.parametrize("estimator", [CLGC, LGC])
def test_a_vanishing_mu(estimator, power):
    options = {"power": power, "decision": "argmax"}
    with pytest.warns(UserWarning, match="1e-100 is used"):
        model = estimator(mu=1e-300, **options).fit(X, y)
    limit = estimator(mu=1e-15, solver="dense", **options).fit(X, y)
    assert_array_equal(model.transduction_, limit.transduction_)


def test_an_enormous_mu():
    with pytest.warns(UserWarning) as caught:
        model = CLGC(mu=1e300).fit(X, y)
    assert "1e+100 is used" in str(caught[0].message)
    assert np.mean(model.transduction_ == truth) > 0.9


def test_vanishing_sample_weights():
    with pytest.raises(InputError, match="Divide sample_weight"):
        CLGC().fit(X, y, np.full(len(y), 1e-120))


def test_a_power_solve_that_ends_at_its_first_step():
    with pytest.warns(UserWarning) as caught:
        model = CLGC(power=3, max_iter=1, tol=1e-14).fit(X, y)
    assert "max_iter" in str(caught[0].message)
    assert model.n_iter_ == 1
    assert_array_equal(GFHF(power=3).fit_predict(X, truth), truth)

"""`annotate` compares two sets of cells only in one space."""

import anndata
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from sparse_clgc import annotate
from sparse_clgc.core.runtime.errors import InputError

RANDOM = np.random.default_rng(5)
RATES = RANDOM.gamma(0.5, 2, 120) * RANDOM.lognormal(0, 0.6, (3, 120))


def cells(n, total=1e4, transform=np.log1p, depth=1):
    kinds = np.arange(n) % 3
    counts = np.random.default_rng(n).poisson(depth * RATES[kinds])
    made = anndata.AnnData(transform(total * counts / counts.sum(axis=1, keepdims=True)))
    made.obs["kind"], made.var_names = np.array(list("xyz"))[kinds], [f"g{i}" for i in range(120)]
    return made


def is_right(found):
    return np.mean(found.obs.clgc.astype(str) == found.obs.kind.astype(str)) > 0.9


@pytest.mark.filterwarnings("error::UserWarning")
def test_another_depth_and_another_mix_are_one_space():
    query = cells(120, depth=3)
    assert is_right(annotate(query[query.obs.kind != "z"], "kind", reference=cells(90), copy=True))


@pytest.mark.parametrize(
    ("transform", "cause"),
    [(np.asarray, "query probably lacks the logarithm"), (scale, "Only the query has been scaled")],
)
def test_another_transform_is_refused(transform, cause):
    with pytest.raises(InputError, match=cause):
        annotate(cells(60, transform=transform), "kind", reference=cells(90))


@pytest.mark.filterwarnings("ignore:.* rows are (unreached|more novel)", "ignore:.* are zero")
def test_another_total_or_other_genes_get_a_warning():
    with pytest.warns(UserWarning, match="another total"):
        annotate(cells(60, total=1e6), "kind", reference=cells(90))
    query = cells(60)
    query.X = RANDOM.permutation(query.X, axis=1)
    with pytest.warns(UserWarning, match="var_names"):
        annotate(query, "kind", reference=cells(90))


def test_genes_that_were_filled_with_zeros_are_left_out():
    reference = cells(90)
    reference.X[:, 70:] = 0
    with pytest.warns(UserWarning, match="zero throughout the reference"):
        assert is_right(annotate(cells(60), "kind", reference=reference, copy=True))


@pytest.mark.filterwarnings("error::UserWarning")
def test_principal_components_must_be_shared():
    query, reference = cells(60), cells(90)
    shared = PCA(5, random_state=0).fit(reference.X)
    for side in (query, reference):
        side.obsm["own"] = PCA(5, random_state=0).fit_transform(side.X)
        side.obsm["shared"] = shared.transform(side.X)
    assert is_right(annotate(query, "kind", reference=reference, use_rep="shared", copy=True))
    with pytest.raises(InputError, match="PCA of its own"):
        annotate(query, "kind", reference=reference, use_rep="own")


def test_values_in_a_layer():
    query, reference = cells(60), cells(90)
    for side in (query, reference):
        side.layers["log"], side.X = side.X, None
    assert is_right(annotate(query, "kind", reference=reference, use_rep="log", copy=True))


def test_a_view_of_a_backed_object(tmp_path):
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells(60).write_h5ad(tmp_path / "q.h5ad")
    view = anndata.read_h5ad(tmp_path / "q.h5ad", backed="r")[:45]
    assert is_right(annotate(view, "kind", reference=cells(90), copy=True))
    with pytest.raises(InputError, match="copy=True"):
        annotate(view, "kind", reference=cells(90))


@pytest.mark.filterwarnings("ignore:The 60 cells are compared")
def test_inferred_labels_are_not_given_ones():
    query = cells(60)
    query.obs["few"] = query.obs.kind.where(np.arange(60) < 9)
    annotate(query, "few")
    with pytest.warns(UserWarning, match="51 cells of adata are marked inferred"):
        annotate(query, "clgc", key_added="again")
    assert (query.obs.again_status == "given").sum() == 9


def test_more_genes_than_cells():
    query = cells(60)
    query.obs["few"] = query.obs.kind.where(np.arange(60) < 9)
    with pytest.warns(UserWarning, match="all 120 genes of X"):
        annotate(query, "few")


@pytest.mark.filterwarnings("ignore:The 60 cells are compared")
def test_advice_goes_through_the_model():
    query = cells(60)
    query.obs["few"] = query.obs.kind.where(np.arange(60) < 9, "unsure")
    with pytest.raises(InputError, match=r"model=CLGC\(unlabeled='unsure'\)"):
        annotate(query, "few")

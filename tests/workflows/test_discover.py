"""`discover` finds a class that no label shows, and nothing where the labels cover the data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from sparse_clgc import CLGC, discover

X, TRUTH = make_blobs(3000, 12, centers=8, cluster_std=1.0, center_box=(-2, 2), random_state=0)
IS_DRAWN = np.random.default_rng(0).random(len(X)) < 0.04
Y = np.where(IS_DRAWN & (TRUTH < 6), TRUTH, -1)

pytestmark = pytest.mark.filterwarnings("ignore:.*unreached")


def test_each_unlabelled_class_is_a_group():
    groups = discover(model := CLGC().fit(X, Y), 2)
    found = [np.bincount(TRUTH[group.rows]).argmax() for group in groups]
    assert sorted(found) == [6, 7]
    for group, code in zip(groups, found):
        assert np.mean(TRUTH[group.rows] == code) > 0.9
        assert set(TRUTH[group.examples]) == {code}
        assert group.guess == np.bincount(model.transduction_[group.rows]).argmax()


def test_nothing_is_found_where_the_labels_cover_the_data():
    assert discover(CLGC().fit(X, np.where(IS_DRAWN, TRUTH, -1))) == []


def test_without_labels_the_groups_fit_no_prototype():
    prototypes = {code: X[code == TRUTH].mean(axis=0) for code in range(7)}
    first = discover(CLGC().fit(X, None, prototypes=prototypes))[0]
    assert np.mean(TRUTH[first.rows] == 7) > 0.9


def test_one_typed_name_labels_a_whole_group(run):
    kinds = np.array([*"abcdef", ""])[Y]
    pd.DataFrame(X).add_prefix("x").assign(kind=kinds).to_csv("data.csv", index_label="id")
    data = "data.csv", "--label-column", "kind"
    assert run("discover", *data, "-n", 1, "--show", "x0", "-o", "groups.csv")[0] == 0
    sheet = pd.read_csv("groups.csv", dtype={"label": object})
    sheet.loc[0, "label"] = "newcomer"
    sheet.to_csv("groups.csv", index=False)
    assert run("label", *data, "--labels", "groups.csv", "-o", "out.csv")[0] == 0
    is_member = TRUTH[sheet.id[0]] == TRUTH
    assert np.mean(pd.read_csv("out.csv").label[is_member] == "newcomer") > 0.85

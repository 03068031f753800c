"""A label lands on its own row, or the run stops and names the option."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from small_files import KINDS, NAMES, POINTS, SEEDS, TABLE, labels, refusal, result, write

from sparse_clgc import CLGC
from sparse_clgc.cli.files.dataset import Request
from sparse_clgc.cli.files.reading import read_dataset
from sparse_clgc.core.runtime.errors import InputError

LABEL = ("label", "data.csv", "--labels", "seeds.csv")
FROM_ONE = list(range(1, 13))


@pytest.fixture(autouse=True)
def data(run):
    TABLE.to_csv("data.csv", index=False)


@pytest.mark.parametrize("header", [[], ["species"], ["label"], ["0"]])
def test_the_header_of_one_column_is_no_class(run, header):
    write("seeds.csv", *header, *[cell or '""' for cell in SEEDS])
    assert labels(run(*LABEL)) == KINDS


def test_one_column_that_fits_with_a_header_and_without(run):
    write("seeds.csv", "species", *SEEDS)
    assert "--labels-header or --no-labels-header" in refusal(run(*LABEL))
    assert labels(run(*LABEL, "--labels-header")) == KINDS


def test_a_shared_column_wins(run):
    TABLE.assign(specimen=FROM_ONE).to_csv("data.csv", index=False)
    write("seeds.csv", "specimen,species", "7,bird", "6,fish")
    found = result(run(*LABEL))
    assert (found.label.tolist(), found.id.astype(int).tolist()) == (KINDS, FROM_ONE)


@pytest.mark.parametrize("name", [None, "id"])
def test_an_index_that_is_only_in_the_metadata(run, name):
    TABLE.set_axis(pd.RangeIndex(1, 13, name=name)).to_parquet("data.parquet")
    write("seeds.csv", "id,label", "6,fish", "7,bird")
    assert run("label", "data.parquet", "--labels", "seeds.csv", "-o", "out.parquet")[0] == 0
    found = pd.read_parquet("out.parquet")
    assert (found.label.tolist(), found.id.tolist()) == (KINDS, FROM_ONE)


def test_a_counter_speaks_against_row_numbers(run):
    TABLE.set_axis(FROM_ONE).to_csv("data.csv", header=False)
    write("seeds.csv", "id,label", "6,fish", "7,bird")
    assert "--id-column 0" in refusal(run(*LABEL))
    assert labels(run(*LABEL, "--id-column", 0)) == KINDS
    assert labels(run(*LABEL, "--count-from", 1)) == KINDS


def test_years_may_be_a_header(run):
    TABLE.to_csv("data.csv", index=False, header=["1998", "1999", "2000"])
    write("seeds.csv", "id,label", "5,fish", "6,bird")
    assert "--header or --no-header" in refusal(run(*LABEL))
    assert labels(run(*LABEL, "--header")) == KINDS


def test_matrix_market_counts_from_one(run):
    edges = ["2 1", "3 1", "3 2", "5 4", "6 4", "6 5", "4 3"]
    write("W.mtx", "%%MatrixMarket matrix coordinate pattern symmetric", "6 6 7", *edges)
    write("seeds.csv", "id,label", "3,a", "4,b")
    command = ("label", "W.mtx", "--edges", "--labels", "seeds.csv")
    assert "Matrix Market counts rows from 1" in refusal(run(*command))
    assert labels(run(*command, "--count-from", 1)) == list("aaabbb")


def test_a_table_without_ids_goes_by_position(run):
    pd.DataFrame({"word": NAMES, "sort": SEEDS}).to_csv("meta.tsv", sep="\t", index=False)
    assert (
        labels(run("label", "data.csv", "--labels", "meta.tsv", "--label-column", "sort")) == KINDS
    )
    pd.DataFrame({"sort": SEEDS}).to_excel("seeds.xlsx", index=False)
    assert labels(run("label", "data.csv", "--labels", "seeds.xlsx")) == KINDS


def test_our_own_output_is_joined(run):
    TABLE.assign(id=[f"@{name}" for name in NAMES], sort=SEEDS).to_csv("data.csv", index=False)
    run("label", "data.csv", "--label-column", "sort", "-o", "seeds.csv")
    assert "'@cod" in Path("seeds.csv").read_text()
    found = result(run(*LABEL, "--exclude", "sort"))
    assert (found.label.tolist(), sum(found.status == "given")) == (KINDS, 2)


def test_a_repeated_id_cannot_be_labelled(run):
    TABLE.assign(id=["cod", *NAMES[:-1]]).to_csv("data.csv", index=False)
    write("seeds.csv", "id,label", "cod,fish", "emu,bird")
    assert "these ids repeat: 'cod'" in refusal(run(*LABEL))


@pytest.mark.parametrize("name", ["X.npy", "X.parquet"])
def test_features_from_another_file(run, name):
    pd.DataFrame({"id": NAMES, "body": "some words", "sort": SEEDS}).to_csv("data.csv", index=False)
    np.save("X.npy", POINTS)
    pd.DataFrame({"id": NAMES, "vector": list(POINTS)}).sample(12, random_state=0).to_parquet(
        "X.parquet"
    )
    command = ("data.csv", "--features", name)
    found = result(run("label", *command, "--label-column", "sort", "--save", "m.npz"))
    assert (found.id.tolist(), found.label.tolist()) == (NAMES, KINDS)
    assert labels(run("predict", "m.npz", *command)) == KINDS
    np.save("X.npy", POINTS[1:])
    assert "11 rows" in refusal(run("label", "data.csv", "--features", "X.npy"))


# --- What is unknown


def test_the_marker_is_compared_as_a_number(run):
    np.savetxt("seeds.csv", [-1] * 5 + [3, 4] + [-1] * 5)
    assert labels(run(*LABEL)) == list("333333444444")


def test_svmlight_with_zero_for_unknown(run):
    marks = ["0"] * 5 + ["+1", "-1"] + ["0"] * 5
    write("X.svm", *(f"{y} 1:{u} 2:{v} 3:{w}" for y, (u, v, w) in zip(marks, POINTS)))
    assert "--unlabeled 0" in refusal(run("label", "X.svm"))
    assert labels(run("label", "X.svm", "--unlabeled", 0)) == ["1"] * 6 + ["-1"] * 6


def test_minus_one_beside_empty_cells(run):
    TABLE.assign(mood=["-1", "", "0", *[""] * 8, "1"]).to_csv("data.csv", index=False)
    command = ("label", "data.csv", "--label-column", "mood")
    assert "If -1 is a class, pass --unlabeled ''" in refusal(run(*command))
    assert result(run(*command, "--unlabeled", -1)).status[0] == "inferred"
    assert labels(run(*command, "--unlabeled", ""))[0] == "-1"


def test_labels_as_bytes_and_lists(run):
    for cells in ([cell.encode() for cell in SEEDS], [[cell] * bool(cell) for cell in SEEDS]):
        TABLE.assign(sort=cells).to_parquet("data.parquet")
        assert labels(run("label", "data.parquet", "--label-column", "sort")) == KINDS
    TABLE.assign(sort=["a|b", "a", "b|c", *[""] * 9]).to_csv("data.csv", index=False)
    assert "--task multilabel" in run("label", "data.csv", "--label-column", "sort")[2]


@pytest.mark.parametrize(
    "y",
    [
        [cell or "nan" for cell in SEEDS],
        [cell or "Unknown" for cell in SEEDS],
        np.array([-1] * 5 + [0, 1] + [-1] * 5).astype(np.uint8),
    ],
)
def test_python_warns_of_a_class_that_looks_unknown(y):
    with pytest.warns(UserWarning, match="is read as a class, with 10 rows"):
        CLGC().fit(POINTS, y)


def test_extend_warns_of_a_class_in_another_type():
    model = CLGC().fit(POINTS, [-1] * 5 + [0, 1] + [-1] * 5)
    with pytest.warns(UserWarning, match="0, '0' differ only"):
        model.extend(POINTS[:1] + 0.01, ["0"])


# --- One table and its labels, in many spellings

ID_STYLES = {
    "names": NAMES,
    "from 0": list(range(12)),
    "from 1": FROM_ONE,
    "shuffled": [7, 2, 11, 0, 5, 9, 1, 10, 3, 8, 6, 4],
    "padded": [f"{row:04d}" for row in range(3, 15)],
    "formulas": [f"={name}" for name in NAMES],
}
spellings = st.fixed_dictionaries(
    {
        "suffix": st.sampled_from(["csv", "csv", "csv.gz", "parquet", "jsonl"]),
        "sep": st.sampled_from(",;\t"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "header": st.booleans(),
    }
)


def saved(frame, stem, suffix, **options):
    name = f"{stem}.{suffix}"
    if suffix == "parquet":
        frame.to_parquet(name, index=False)
    elif suffix == "jsonl":
        frame.to_json(name, orient="records", lines=True)
    else:
        frame.to_csv(name, index=False, decimal=",."[options["sep"] != ";"], **options)
    return name


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    style=st.sampled_from([None, *ID_STYLES]),
    id_name=st.sampled_from(["id", "ID", "specimen"]),
    label_name=st.sampled_from(["label", "species"]),
    layout=st.sampled_from(["known rows", "all rows", "no ids"]),
    order=st.permutations(range(12)),
    label_first=st.booleans(),
    blank=st.sampled_from(["", "-1"]),
    known=st.sets(st.integers(0, 11), max_size=4),
    of_data=spellings,
    of_labels=spellings,
)
def test_any_spelling_gives_the_clean_result_or_a_refusal(
    style, id_name, label_name, layout, order, label_first, blank, known, of_data, of_labels
):
    clean = [KINDS[row] + "é" if row in known | {5, 6} else "" for row in range(12)]
    ids = ID_STYLES[style or "from 0"]
    table = pd.concat([pd.DataFrame({id_name: ids} if style else {}), TABLE], axis=1)
    seeds = pd.DataFrame({id_name: ids, label_name: [cell or blank for cell in clean]})
    if layout == "no ids":
        seeds = seeds[[label_name]]
    else:
        seeds = seeds.iloc[[row for row in order if clean[row] or layout == "all rows"]]
        seeds = seeds.iloc[:, ::-1] if label_first else seeds
    names = saved(table, "data", **of_data), saved(seeds, "seeds", **of_labels)
    try:
        data = read_dataset(names[0], Request(prepare=False), names[1:])
    except InputError:
        # Files that say what they hold must be read.
        assert not (of_data["header"] and of_labels["header"] and layout != "no ids" and style)
        return
    assert [cell.replace("-1", "") for cell in data.labels] == clean
    assert np.array_equal(data.X[:, -3:], POINTS)

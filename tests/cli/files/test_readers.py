"""A column means what its header says, and every row, node and part comes out."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from sparse_clgc import InputError
from sparse_clgc.cli.files.dataset import Request
from sparse_clgc.cli.files.reading import read_dataset

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
pytestmark = pytest.mark.usefixtures("run")


def read(name, text=None, **request):
    if text is not None:
        Path(name).write_text(text, encoding="utf-8")
    return read_dataset(name, Request(**request))


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("source,target,n_calls\nann,bo,4\nbo,cy,2\n", 4),
        ("edge_id,from,to\n7,ann,bo\n8,bo,cy\n", 1),
        ("src,dst,timestamp\nann,bo,1700000000\nbo,cy,1700000001\n", 1),
    ],
)
def test_an_edges_columns_go_by_their_names(text, weight):
    data = read("e.csv", text, edges=True)
    assert (data.ids, data.X[0, 1]) == (["ann", "bo", "cy"], weight)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to,road_length\n1,2,40\n2,3,7\n", "is a distance"),
        ("from,to,rating\n1,2,4\n2,3,1\n", "may be no weight"),
        ("customer_id,product_id\n1,1\n1,2\n2,2\n", "bipartite"),
        ("from,to\n2,a\n2.0,b\n", "has the nodes 2 and 2.0"),
    ],
)
def test_an_edge_list_that_would_be_misread_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read("e.csv", text, edges=True)


def test_one_column_of_text_keeps_its_commas_and_spaces():
    lines = ["late again, sadly", "fine; on time", "lost my bag", "kind crew"]
    data = read("t.csv", pd.DataFrame({"body": lines}).to_csv(index=False), text_columns=["body"])
    assert data.raw["body"].tolist() == lines


def test_a_formula_without_a_value_is_refused():
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1, 2], [3, "=A3*2"], [5, 6]]:
        book.active.append(row)
    book.save("b.xlsx")
    with pytest.raises(InputError, match="formula"):
        read("b.xlsx")


def test_json_lines_keep_long_ids_and_take_mixed_types():
    rows = [
        {"id": 2**60 + row, "a": row, "b": 1.5, "kind": ["x", 3, None][row]} for row in range(3)
    ]
    data = read("d.jsonl", "\n".join(map(json.dumps, rows)), label_column="kind")
    assert list(map(int, data.ids)) == [2**60, 2**60 + 1, 2**60 + 2]
    assert data.labels == ["x", "3", ""]


def test_a_10x_matrix_has_its_cells_as_columns():
    mmwrite("matrix.mtx", sparse.random_array((9, 4), density=0.9, rng=0))
    Path("barcodes.tsv").write_text("AA-1\nAC-1\nAG-1\nAT-1\n")
    data = read("matrix.mtx")
    assert (data.X.shape, data.ids[1]) == ((4, 9), "AC-1")


def test_every_part_of_a_folder_is_read_unless_a_log_says_which_count():
    Path("data/more").mkdir(parents=True)
    Path("elsewhere").mkdir()
    for number, name in enumerate(["data/0.parquet", "data/more/1.pq", "elsewhere/2.parquet"]):
        FRAME[10 * number :][:10].to_parquet(name, index=False)
    Path("data/link").symlink_to("../elsewhere")
    np.testing.assert_allclose(np.sort(read("data").X[:, 0]), np.sort(FRAME.a))
    Path("data/_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        read("data")


def zipped():
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as bundle:
        bundle.writestr("d.csv", FRAME.to_csv())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (pickle.dumps(FRAME), "a pickle"),
        (zipped(), "a zip archive"),
        (FRAME.to_json(orient="records").encode(), "JSON"),
    ],
    ids=["pickle", "zip", "json"],
)
def test_a_format_that_is_not_read_is_named(content, name):
    Path("data").write_bytes(content)
    with pytest.raises(InputError, match=f"is {name}, which is not read"):
        read("data")

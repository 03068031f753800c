"""Files as people save them give the clean file's result, or a message that says why not."""

import csv
import gzip
import io
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st
from samples import blobs
from scipy import io as scipy_io, sparse
from sklearn.datasets import dump_svmlight_file
from small_files import table

from sparse_clgc import CLGC, annotate, build_graph
from sparse_clgc.cli.files import text
from sparse_clgc.cli.files.dataset import Request
from sparse_clgc.cli.files.reading import read_dataset
from sparse_clgc.core.runtime import limits
from sparse_clgc.inputs.preparation.notation import parse

X, Y, TRUTH = blobs()
X = (X * 1000).round(2)
FEATURES = ["net mass", "b", "c", "d"]
FRAME = pd.DataFrame(X, columns=FEATURES).assign(kind=np.array(["café", "NA?", "x;y, z", ""])[Y])
FRAME.insert(0, "sku", [f"{row:05d}" for row in range(150)])
CLEAN = FRAME.to_csv(index=False)
EXPECTED = CLGC().fit_predict(X, FRAME.kind).tolist()
OPTIONS = ("--label-column", "kind", "--id-column", "sku")


def with_numbers(spell, **options):
    return FRAME.assign(**{name: FRAME[name].map(spell) for name in FEATURES}).to_csv(
        index=False, **options
    )


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "sep line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Stock, May 2024\n\n" + CLEAN,
    "padded title": "Stock,,,,,\nExported:,2024,,,,\n,,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n0001", "\n\n,,,,,\n0001").replace("\n0014", "\n\n0014") + "\n\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace("sku,net mass", " SKU ,Net_Mass").replace("kind", "Kind "),
    "quoted thousands": with_numbers("{:,.2f}".format),
    "dotted thousands": with_numbers(german, sep=";"),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "pandas index": FRAME.to_csv(),
    "reset index": FRAME.reset_index().to_csv(index=False),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_a_csv_file(run, name, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 900)
    content = SPELLINGS[name]
    Path("data.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert np.array_equal(read_dataset("data.txt", Request("kind", "sku")).X, X)
    status, out, err = run("label", "data.txt", *OPTIONS)
    assert status == 0
    assert table(out).label.tolist() == EXPECTED
    assert table(out).id.tolist() == FRAME.sku.tolist()
    assert "4 features" in err


@given(st.floats(-1e9, 1e9))
def test_every_grouping_reads_back(value):
    spelt = {".": [f"{value:,.2f}", f"{value:_.2f}".replace("_", "'")], ",": [german(value)]}
    assert all(parse(cell, mark) == float(f"{value:.2f}") for mark in spelt for cell in spelt[mark])


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SPELLINGS["gzip"])))
    assert table(run("label", "-", *OPTIONS)[1]).label.tolist() == EXPECTED


def embedded(path):
    pq.write_table(pa.table({"sku": FRAME.sku, "kind": FRAME.kind, "vector": list(X)}), path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("data.xlsx", lambda path: FRAME.to_excel(path, startrow=2)),
        (
            "data.parquet",
            lambda path: FRAME.set_index(FRAME.index[::-1].rename("n") * 7).to_parquet(path),
        ),
        ("vectors.parquet", embedded),
    ],
)
def test_other_tables_and_predicting_from_them(run, name, write):
    write(name)
    assert run("label", name, *OPTIONS, "-o", "out.parquet", "--save", "model.npz")[0] == 0
    assert pd.read_parquet("out.parquet")[["id", "label"]].T.values.tolist() == [
        list(FRAME.sku),
        EXPECTED,
    ]
    assert table(run("predict", "model.npz", name)[1]).label.tolist() == EXPECTED


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("X.npy", lambda path: np.save(path, np.asfortranarray(X))),
        ("X.npz", lambda path: sparse.save_npz(path, sparse.coo_array(X))),
        ("X.mtx", lambda path: scipy_io.mmwrite(path, sparse.coo_array(X))),
        ("X.csv", lambda path: np.savetxt(path, X, delimiter=",")),
        ("X.txt", lambda path: np.savetxt(path, X)),
        ("X.svm", lambda path: dump_svmlight_file(X, Y, path, zero_based=False)),
    ],
)
def test_matrices(run, name, write):
    write(name)
    Path("y.txt").write_text("".join(f"{label}\n" if label >= 0 else "\n" for label in Y))
    _, out, _ = run("label", name, *["--labels", "y.txt"] * (name != "X.svm"))
    assert table(out).label.astype(int).tolist() == CLGC().fit_predict(X, Y).tolist()


@pytest.mark.parametrize("header", [True, False])
def test_labels_joined_by_id(run, header):
    FRAME.drop(columns="kind").to_csv("data.csv", index=False)
    seeds = FRAME.loc[Y >= 0, ["sku", "kind"]][::-1]
    seeds = pd.concat([seeds, seeds[:1], pd.DataFrame({"sku": ["99941"], "kind": ["café"]})])
    seeds.to_csv("seeds.csv", index=False, header=header)
    _, out, err = run("label", "data.csv", "--id-column", "sku", "--labels", "seeds.csv")
    assert table(out).label.tolist() == EXPECTED
    assert "1 ids in seeds.csv are not in the data: '99941'" in err
    assert "1 labels in seeds.csv are repeated" in err


@pytest.mark.parametrize(
    "header", ["source,target,weight\n", "a,b,strength\n", "", "# a comment\n"]
)
@pytest.mark.parametrize("spell", ["n{}".format, lambda node: str(7 * node)])
def test_edge_lists(run, header, spell):
    W = CLGC().fit(X, Y).graph_.weights
    edges = sparse.triu(W).tocoo()
    lines = [f"{spell(j)},{spell(i)},{w}\n" for i, j, w in zip(edges.row, edges.col, edges.data)]
    Path("edges.csv").write_text(header + "".join(lines + lines[:3]) + "9001,9002,1\n")
    seeds = [f"{spell(row)},{Y[row]}\n" for row in np.flatnonzero(Y >= 0)]
    Path("seeds.csv").write_text("node,topic\n" + "".join(seeds) + "stray,1\n")
    _, out, err = run("label", "edges.csv", "--edges", "--labels", "seeds.csv")
    found = table(out).set_index("id")
    expected = CLGC(affinity="precomputed").fit_predict(W, Y)
    assert found.label[list(map(spell, range(150)))].astype(int).tolist() == expected.tolist()
    assert found.loc["9001"].tolist() == ["", "0.0", "unreached", ""]
    assert "3 repeated edges" in err
    assert "'stray'" in err


@pytest.fixture
def cells():
    obs = pd.DataFrame({"kind": pd.Categorical(FRAME.kind.replace("", None))}).set_axis(
        list(FRAME.sku)
    )
    return anndata.AnnData(np.random.default_rng(0).random((150, 6)), obs)


@pytest.mark.parametrize("used", ["X", "obsm['X_pca']", "obsp['connectivities']"])
def test_anndata(run, cells, used):
    expected = EXPECTED
    if used == "X":
        cells = anndata.AnnData(sparse.csr_matrix(X), cells.obs)
    elif "pca" in used:
        cells.obsm["X_pca"] = X
    else:
        cells.obsm["X_pca"], cells.obsp["connectivities"] = X, CLGC().fit(X, Y).graph_.weights
        graph = build_graph(cells.obsp["connectivities"], affinity="precomputed")
        expected = CLGC().fit(X, FRAME.kind, graph=graph).transduction_.tolist()
    cells.write_h5ad("cells.h5ad")
    _, _, err = run(
        "label", "cells.h5ad", "--label-column", "kind", "-o", "out.h5ad", "--save", "m.npz"
    )
    assert f"using {used}" in err
    assert anndata.read_h5ad("out.h5ad").obs.clgc.tolist() == expected
    assert "clgc" not in anndata.read_h5ad("cells.h5ad").obs
    status, out, err = run("predict", "m.npz", "cells.h5ad")
    if "obsp" in used:
        assert (status, out) == (2, "")
        assert "holds a graph and no features" in err
    else:
        assert (status, table(out).label.tolist()) == (0, expected)
    assert annotate(cells, "kind", copy=True).obs.clgc.tolist() == expected
    assert "clgc" not in cells.obs
    assert annotate(cells, "kind") is None
    assert cells.uns["clgc"]["used"] == used


def with_cell(line, column, value):
    rows = list(csv.reader(io.StringIO(CLEAN)))
    rows[line - 1][column : column + 1] = value
    csv.writer(out := io.StringIO()).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_cell(120, 2, ["n/a"]), "line 120, column 'b': 'n/a' is not a finite number"),
        (with_cell(2, 2, ["inf"]), "line 2, column 'b': 'inf'"),
        (with_cell(140, 2, ["1_0"]), "line 140, column 'b': '1_0'"),
        (with_cell(130, 3, [""]), "line 130, column 'c': the cell is empty"),
        (with_cell(99, 3, ["1,5"]), "line 99, column 'c': '1,5' does not fit the decimal mark"),
        (with_cell(99, 3, ["1", "5", "7"]), "line 99: 8 cells where 6"),
        (with_cell(99, 3, []), "line 99"),
        (with_cell(1, 3, ["b"]), "more than one column called 'b'"),
        (with_cell(1, 5, ["sort"]), "no column 'kind'"),
        (CLEAN + '"00150,1', "line 152: a quote"),
        ("sku;a;kind\n1;1.234;x\n2;5;y\n", "line 2, column 'a': '1.234' is ambiguous"),
        (FRAME.assign(note="fine").to_csv(), "leave it out with --exclude"),
        (CLEAN + f"Total,{','.join(map(str, X.sum(axis=0)))},\n", "the total of the others"),
        ("", "is empty"),
        ("sku,a,kind\n", "no rows"),
        (SPELLINGS["gzip"][:900], "truncated"),
        (b"\x80\x04\x95pickle", "pickle"),
        (bytes(range(100)), "not text"),
        (b"sku,kind,a\n\x81,x,1\n", "--encoding"),
        (b"PAR1junk", "not a Parquet file"),
        (b"PK\x03\x04junk", "a zip archive"),
        (b"\x89HDFjunk", "not an AnnData file"),
        ("sku,kind," + "a," * limits.MAX_COLUMNS + "\n", "the limit is 100,000"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_exits_2_with_its_cause(run, content, cause, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 900)
    Path("data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    status, out, err = run("label", "data.csv", *OPTIONS, "--no-prepare")
    assert (status, out) == (2, "")
    assert cause in err
    if not any(cure in err for cure in ("--prepare", "total")):
        assert cause in run("label", "data.csv", *OPTIONS)[2]


def huge_h5ad(path):
    import h5py

    anndata.AnnData(X).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        del file["X"]
        file.create_dataset("X", (10**9, 1000), "f4", compression="gzip")


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("X.npy", lambda p: np.save(p, np.array([[{}]])), "pickled"),
        ("X.npy", lambda p: Path(p).write_bytes(Path("y.npy").read_bytes()[:200]), "truncated"),
        ("X.npz", lambda p: sparse.save_npz(p, sparse.coo_array((10**12, 5))), "GB of memory"),
        ("X.npz", lambda p: sparse.save_npz(p, sparse.coo_array((150, 10**12))), "the limit is"),
        (
            "X.mtx",
            lambda p: Path(p).write_text(
                "%%MatrixMarket matrix array real general\n9999999999 9999\n"
            ),
            "GB of memory",
        ),
        ("X.h5ad", huge_h5ad, "4,000.0 GB"),
    ],
)
def test_small_files_that_declare_too_much(run, name, write, cause):
    np.save("y.npy", Y)
    write(name)
    status, _, err = run("label", name, "--labels", "y.npy")
    assert status == 2
    assert cause in err


def test_limits_on_classes_and_memory(monkeypatch):
    many = np.arange(limits.MAX_CLASSES + 1)
    with pytest.raises(ValueError, match="20,001 classes"):
        CLGC().fit(many[:, None], many)
    monkeypatch.setattr(limits, "cgroup_headroom", lambda: [10**8])
    with pytest.raises(ValueError, match="0.1 GB is free"):
        CLGC().fit(many[:, None], many % 2000)


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/jobs/7", "jobs", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/jobs/7",
            "memory/jobs",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_parent_cgroups_limit_counts(tmp_path, membership, folder, names):
    group = tmp_path / "sys/fs/cgroup" / folder
    for path, content in {
        tmp_path / "proc/self/cgroup": membership,
        group / names[0]: "1000",
        group / names[1]: "700",
        group / "memory.stat": f"anon 5\n{names[2]} 50",
        group / "7" / names[0]: "max",
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content + "\n")
    assert list(limits.cgroup_headroom(tmp_path)) == [350]

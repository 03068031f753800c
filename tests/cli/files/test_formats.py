"""Files as other programs write them."""

import bz2
import lzma
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from small_files import KINDS, NAMES, POINTS, SEEDS, TABLE, labels, refusal, result, write

FULL = TABLE.assign(id=NAMES, sort=SEEDS)
SORT = ("--label-column", "sort")
VECTORS = FULL[["id", "sort"]].assign(vector=POINTS.tolist())
EDGES = [(1, 2), (1, 3), (2, 3), (4, 5), (4, 6), (5, 6), (3, 4)]
GRAPH = ("label", "edges", "--edges", "--labels", "seeds.csv")


def as_parts(name):
    Path(name).mkdir()
    for part, first in ((2, 0), (10, 6)):
        FULL[first : first + 6].to_parquet(f"{name}/part-{part}.parquet", index=False)


WRITERS = {
    "lists.csv": lambda name: VECTORS.to_csv(name, index=False),
    "printed.csv": lambda name: VECTORS.assign(vector=list(POINTS)).to_csv(name, index=False),
    "rows.jsonl": lambda name: VECTORS.to_json(name, orient="records", lines=True),
    "t.csv.bz2": lambda name: Path(name).write_bytes(bz2.compress(FULL.to_csv().encode())),
    "t.csv.xz": lambda name: Path(name).write_bytes(lzma.compress(FULL.to_csv().encode())),
    "parts": as_parts,
    "hive": lambda name: FULL.assign(day=np.arange(12) // 4).to_parquet(name, partition_cols="day"),
    "brackets.parquet": lambda name: FULL.rename(columns={"u": "x[0]", "v": "x[1]"}).to_parquet(
        name
    ),
    "r.txt": lambda name: FULL.set_index("id").to_csv(name, index_label=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_tables_and_predicting_from_them(run, name):
    WRITERS[name](name)
    outcome = run("label", name, *SORT, "--save", "m.npz")
    assert result(outcome)[["id", "label"]].T.values.tolist() == [NAMES, KINDS]
    assert "12 rows, 3 features" in outcome[2]
    assert labels(run("predict", "m.npz", name)) == KINDS


@pytest.mark.parametrize("top", [["12 3"], []])
def test_word_vectors_with_quotes_as_words(run, top):
    words = ['"', *NAMES[1:-1], '"']
    write("words.vec", *top, *(f"{x} {u} {v} {w} " for x, (u, v, w) in zip(words, POINTS)))
    write("seeds.csv", "word,sort", "ray,fish", "jay,bird")
    found = result(run("label", "words.vec", "--id-column", 0, "--labels", "seeds.csv"))
    assert (found.id.tolist(), found.label.tolist()) == (words, KINDS)


def test_row_names_over_numbered_columns(run):
    pd.DataFrame(POINTS, NAMES, ["1", "2", "3"]).to_csv("r.csv", quoting=2)
    write("seeds.csv", "ray,fish", "jay,bird")
    assert labels(run("label", "r.csv", "--labels", "seeds.csv")) == KINDS


def test_an_unknown_label_in_the_first_row_makes_no_header(run):
    TABLE.assign(sort=list("?????12?????")).to_csv("t.data", index=False, header=False)
    assert labels(run("label", "t.data", "--label-column", 3, "--unlabeled", "?")) == list(
        "111111222222"
    )


def test_named_arrays(run):
    np.savez("all.npz", X=POINTS, other=POINTS[:, :1], sort=SEEDS)
    assert "--use-rep" in refusal(run("label", "all.npz", *SORT))
    assert labels(run("label", "all.npz", "--use-rep", "X", *SORT)) == KINDS


def test_typed_ids_stay_typed(run):
    FULL.assign(id=np.arange(12) * 7).to_parquet("t.parquet")
    run("label", "t.parquet", *SORT, "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").id.tolist() == list(range(0, 84, 7))
    FULL.assign(id=1.234 + np.arange(12)).round(3).to_excel("t.xlsx", index=False)
    assert result(run("label", "t.xlsx", *SORT)).id[0] == "1.234"


def test_an_accent_far_into_a_file(run):
    rows = [f"r{row},{row % 7}.5,{row % 11}.25," for row in range(30_000)]
    for encoding in ("utf-8", "cp1252"):
        Path("t.csv").write_text("\n".join(["id,u,v,sort", *rows, "é,1,1,Ã"]), encoding=encoding)
        assert "only one class, 'Ã'" in refusal(run("label", "t.csv", *SORT))


@pytest.mark.parametrize("word", ["é", "猫", "Ã©", "ß", "кот", "€", "🐟", "naïve façade"])
def test_utf8_is_never_taken_for_another_encoding(run, word):
    FULL.replace("fish", word).to_csv("t.csv", index=False)
    assert labels(run("label", "t.csv", *SORT))[0] == word


def test_svmlight_with_an_unseen_feature(run):
    rows = [f"1:{u} 2:{v} 3:{w}" for u, v, w in POINTS]
    write("X.svm", *(f"{y} {row}" for y, row in zip([-1] * 5 + [1, 2] + [-1] * 5, rows)))
    write("new.svm", f"0 {rows[0]} 9:1", f"0 {rows[-1]}")
    run("label", "X.svm", "--save", "m.npz")
    assert labels(run("predict", "m.npz", "new.svm")) == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "called"),
    [("a.arff", "ARFF"), ("a.gexf", "GEXF"), ("a.mat", "MATLAB"), ("a.adjlist", "adjacency")],
)
def test_other_formats_are_refused_by_name(run, name, called):
    write(name, "1 2 3")
    assert called in refusal(run("label", name, *SORT))


# --- Workbooks


def workbook(change):
    FULL.to_excel("t.xlsx", index=False)
    book = openpyxl.load_workbook("t.xlsx")
    change(book.active)
    book.save("t.xlsx")


@pytest.mark.parametrize(("cell", "cause"), [("=E7", "no saved value"), ("#REF!", "error #REF!")])
def test_cells_without_a_value(run, cell, cause):
    workbook(lambda sheet: sheet.__setitem__("E3", cell))
    assert cause in refusal(run("label", "t.xlsx", *SORT))


def test_a_merged_label_speaks_for_each_row(run):
    workbook(lambda sheet: sheet.merge_cells("E8:E10"))
    assert result(run("label", "t.xlsx", *SORT)).status.tolist().count("given") == 4


def test_strict_open_xml(run):
    FULL.to_excel("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("t.xlsx", "w") as strict:
        for name in plain.namelist():
            old = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
            strict.writestr(name, re.sub(old, rb"purl.oclc.org/ooxml/\1", plain.read(name)))
    assert labels(run("label", "t.xlsx", *SORT)) == KINDS


# --- Graphs


def lines(spell, *top):
    return lambda: write("edges", *top, *(spell(n, *edge) for n, edge in enumerate(EDGES)))


def weighted():
    graph = nx.Graph(EDGES)
    nx.set_edge_attributes(graph, 2.5, "weight")
    nx.write_edgelist(graph, "edges")


EDGE_LISTS = {
    "counts": lines(lambda n, a, b: f"{a} {b}", "6 7"),
    "an id": lines(lambda n, a, b: f"{a},{b},{1000 * (n == 6)}", "Source,Target,Id"),
    "a type": lines(lambda n, a, b: f"{a},{b},Undirected", "Source,Target,Type"),
    "comments": lines(lambda n, a, b: f"{a}\t{b}", "# a graph", "#", "# from to"),
    "mixed gaps": lines(lambda n, a, b: f"{a}{[' ', chr(9), '  '][n % 3]}{b}"),
    "networkx": lambda: nx.write_edgelist(nx.Graph(EDGES), "edges"),
    "networkx with weights": weighted,
}


@pytest.mark.parametrize("name", EDGE_LISTS)
def test_edge_lists(run, name):
    EDGE_LISTS[name]()
    write("seeds.csv", "id,label", "1,a", "6,b")
    outcome = run(*GRAPH)
    assert labels(outcome) == list("aaabbb")
    assert "6 nodes and 7 undirected edges" in outcome[2]


def test_the_sides_of_a_bipartite_graph_do_not_merge(run):
    write("edges", "% bip unweighted", "1 1", "1 2", "2 2", "3 3")
    write("seeds.csv", "id,label", "1,a", "3,b")
    assert "bipartite" in refusal(run(*GRAPH))


@pytest.mark.parametrize(
    ("content", "status"),
    [
        ("%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 1.5\n3 2 2.5 ", 0),
        ("3 3 2\n2 1 1.5\n3 2 2.5\n", 2),
        ("%%MatrixMarket vector coordinate real general\n3 1\n1 2.5\n", 2),
    ],
)
def test_matrix_market_does_not_kill_the_process(run, content, status):
    Path("W.mtx").write_text(content)
    write("seeds.csv", "id,label", "0,a", "2,b")
    command = [sys.executable, "-m", "sparse_clgc", "label", "W.mtx", *GRAPH[2:]]
    assert subprocess.run(command, capture_output=True).returncode == status

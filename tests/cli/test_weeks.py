"""Labels follow their rows from run to run, and no edited file is lost."""

import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from small_files import KINDS, NAMES, POINTS, SEEDS, TABLE, labels, refusal, result, write

from sparse_clgc import CLGC
from sparse_clgc.cli import route
from sparse_clgc.cli.files.dataset import Dataset
from sparse_clgc.cli.files.digests import digest_rows, spell_digests

OWN = ("data.csv", "--label-column", "sort")
BARE = ("data.csv", "--exclude", "sort")


@pytest.fixture(autouse=True)
def data(run):
    TABLE.assign(sort=SEEDS).to_csv("data.csv", index=False)


def save(frame, name):
    frame.to_excel(name, index=False) if name.endswith("xlsx") else frame.to_csv(name, index=False)


def load(name):
    read = pd.read_excel if name.endswith("xlsx") else pd.read_csv
    return read(name, dtype=str, keep_default_na=False)


def retype(name, row, **cells):
    rows = load(name)
    rows.loc[row, list(cells)] = list(cells.values())
    save(rows, name)


def given(outcome):
    return result(outcome).query("status == 'given'").label.to_dict()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_labels_follow_their_rows_through_the_weeks(run, seed, has_ids, suffix):
    """The oracle is each row's `key`, which is its id or else its content. Labels are random."""
    rng, features = np.random.default_rng(seed), ["u", "v", "town"]

    def new_rows(count):
        ids = [f"r{number}" for number in rng.integers(10**9, size=count)]
        towns = rng.choice(["Bath", "Ely", ""], count) if seed else rng.integers(3, size=count)
        return pd.DataFrame(rng.normal(size=(count, 2)), columns=["u", "v"]).assign(
            town=towns, id=ids
        )

    def keys(rows):
        return rows.id.tolist() if has_ids else list(rows[features].itertuples(index=False))

    rows = new_rows(40)
    said = dict(zip(keys(rows), "abababababab"))
    source, edited = ("--label-column", "sort"), {}
    for week in range(3):
        table = rows[[*rng.permutation(features), *["id"] * has_ids]]
        name = f"data{week}{rng.choice(['.csv', '.xlsx'])}"
        save(table if week else table.assign(sort=[said.get(key) for key in keys(rows)]), name)
        out = f"out{week}{suffix}"
        status, _, err = run("label", name, *source, "-o", out)
        assert status == 0, err
        found, row_keys = load(out), keys(rows)
        is_given = found.status == "given"
        said = {key: label for key, label in said.items() if key in row_keys}
        pairs = {(row_keys[row], label) for row, label in found.label[is_given].items()}
        assert pairs == set(said.items())

        row = next(row for row, key in enumerate(row_keys) if key not in said)
        said[row_keys[row]] = found.loc[row, "label"] = "b" if found.guess[row] == "a" else "a"
        save(found.sample(frac=1, random_state=rng), out)
        edited[out] = Path(out).read_bytes()
        assert "was edited" in refusal(run("label", name, *source, "-o", out))

        source = ("--labels", out)
        copies = rows.sample(3, random_state=rng).assign(id=new_rows(3).id.to_numpy())
        rows = pd.concat([rows.sample(frac=0.9, random_state=rng), new_rows(5), copies])
        rows = rows.sample(frac=1, random_state=rng).reset_index(drop=True)
        rows.loc[:2, "u"] += 0.5
    assert {name: Path(name).read_bytes() for name in edited} == edited


# --- No file is lost


def test_a_note_on_a_second_sheet_is_kept(run):
    run("label", *OWN, "-o", "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.create_sheet("to do")["C9"] = "ask about the eels"
    book.save("out.xlsx")
    assert "--labels" in refusal(run("label", *OWN, "-o", "out.xlsx"))


def test_files_without_a_checksum_get_numbered_names(run):
    for text in ("first", "second"):
        write("out.csv", text)
        Path(".out.csv.checksum").unlink(missing_ok=True)
        assert "is kept as" in run("label", *OWN, "-o", "out.csv")[2]
    assert "is kept as" not in run("label", *OWN, "-o", "out.csv")[2]
    assert [x.read_text() for x in sorted(Path().glob("out.*.csv"))] == ["first\n", "second\n"]


def test_a_file_that_is_saved_during_the_fit_is_kept(run, monkeypatch):
    run("label", *OWN, "-o", "out.csv")
    fit = route.run_fit
    monkeypatch.setattr(route, "run_fit", lambda *args: write("out.csv", "mine") or fit(*args))
    assert run("label", *OWN, "-o", "out.csv")[0] == 0
    assert Path("out.1.csv").read_text() == "mine\n"


# --- Digests


def digests(X, names=None):
    return spell_digests(digest_rows(Dataset(X, feature_names=names))).tolist()


def test_a_digest_goes_by_the_values_alone():
    X = np.array([[0, 1.5, -2], [-0.0, 1.5, -2], [1.5, 0, -2], [0, 0, 0]])
    found = digests(X)
    assert found[0] == found[1] and len(set(found)) == 3
    assert found == digests(X.astype(np.float32)) == digests(sparse.csr_array(X))
    assert digests(POINTS) == digests(sparse.csr_array(POINTS)) == digests(POINTS * (1 + 3e-16))
    close = [1_700_000_000_001, 1_700_000_000_002, 51.5000001, 51.5000002, 1e-60, 2e-60]
    assert len(set(digests(np.array(close)[:, None]))) == 6


def test_digests_stay_as_users_files_hold_them(run):
    mixed = Dataset(None, raw={"a": np.array([0.1]), "b": np.array(["elm"], object)})
    assert spell_digests(digest_rows(mixed)).tolist() == ["h93b9308ae0ab3b1a"]
    assert digests(np.array([[0.1, 2.0]])) == ["h1456c12793898cb4"]


def test_other_columns_without_ids_stop_the_run(run):
    run("label", *OWN, "-o", "out.csv")
    again = ("label", *BARE, "--exclude", "w", "--labels", "out.csv")
    assert "No labelled row" in refusal(run(*again))
    assert labels(run(*again, "--count-from", 0)) == KINDS


def test_ids_that_were_numbered_anew(run):
    TABLE.assign(sort=SEEDS).to_csv("data.csv", index_label="id")
    run("label", *OWN, "-o", "out.csv")
    TABLE[1:].reset_index(drop=True).to_csv("next.csv", index_label="id")
    again = ("label", "next.csv", "--labels", "out.csv")
    assert "under other ids" in refusal(run(*again))
    assert given(run(*again, "--count-from", 0)) == {4: "fish", 5: "bird"}


def test_a_shown_cell_that_was_rewritten(run):
    table = TABLE.assign(sort=SEEDS).set_axis(NAMES)
    table.to_csv("data.csv")
    run("label", *OWN, "--show", "u", "-o", "out.csv")
    table.loc["ray", "u"] = table.u["cod"]
    table[:-1].to_csv("data.csv")
    outcome = run("label", *BARE, "--labels", "out.csv")
    assert given(outcome) == {5: "fish", 6: "bird"}
    assert re.search("warning: 1 labelled rows have changed.*'ray'", outcome[2])


def test_the_output_of_predict_meets_its_rows(run):
    TABLE.assign(sort=SEEDS, name=NAMES).to_csv("data.csv", index=False)
    run("label", *OWN, "--save", "m.npz")
    run("predict", "m.npz", "data.csv", "-o", "new.csv")
    retype("new.csv", 0, status="given")
    assert given(run("label", *OWN, "--labels", "new.csv")) == {0: "fish", 5: "fish", 6: "bird"}


def test_a_file_without_digests_goes_by_row_number(run):
    write("old.csv", "id,label,confidence,status,guess", "0,fish,1.0,given,fish",
          "1,fish,0.9,inferred,fish", "11,bird,0.6,inferred,fish")  # fmt: skip
    assert given(run("label", *BARE, "--labels", "old.csv")) == {0: "fish", 11: "bird"}


# --- Only a person's word makes a label


@pytest.mark.parametrize(
    "cells",
    [{"status": "no"}, {"status": ""}, {"status": "uncertain"}, {"guess": "bird"}, {"guess": ""}],
)
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_an_undocumented_edit_stops_the_run(run, name, cells):
    run("label", *OWN, "-o", name)
    retype(name, 3, **cells)
    assert f"the {[*cells][0]} of row 3 was" in refusal(run("label", *OWN, "--labels", name))


def test_an_old_output_that_contradicts_the_data(run):
    run("label", *OWN, "-o", "out.csv")
    retype("data.csv", 5, sort="newt")
    outcome = run("label", *OWN, "--labels", "out.csv")
    assert given(outcome)[5] == "fish"
    assert re.search("warning: .*row 5 is 'newt' in the data and 'fish'", outcome[2])


@pytest.mark.parametrize("index", [True, False])
def test_a_frame_of_ours_is_a_result(run, index):
    frame = CLGC().fit(TABLE, [cell or None for cell in SEEDS]).to_frame()
    frame.loc[1, "label"] = "bird"
    frame.to_csv("frame.csv", index=index)
    assert given(run("label", *BARE, "--labels", "frame.csv")) == {1: "bird", 5: "fish", 6: "bird"}


def test_the_obs_of_annotate_is_a_result(run):
    status = ["given" if cell else "inferred" for cell in SEEDS]
    obs = pd.DataFrame({"clgc": KINDS, "clgc_confidence": 1, "clgc_status": status}, NAMES)
    obs[::-1].to_csv("obs.csv")
    TABLE.assign(id=NAMES).to_csv("data.csv", index=False)
    outcome = run("label", "data.csv", "--labels", "obs.csv", "--label-column", "clgc")
    assert given(outcome) == {5: "fish", 6: "bird"}


# --- Renaming, and files of options


def test_classes_are_renamed_wherever_they_are_read(run):
    sort = ["<=5", *[""] * 10, "bird"]
    TABLE.assign(sort=sort, rule=["", "<=5.", *[""] * 10]).to_csv("data.csv", index=False)
    write("more.csv", "id,label", "2,sea fish")
    write("classes.txt", "<=5", "sea fish", "bird")
    write("options.txt", "# week 2", "--label-column sort", "", "--rename <=5=-a=b", "-o out.csv",
          "--rename <=5.=-a=b", "--rename=sea fish=-a=b", "--rename owl=bird")  # fmt: skip
    more = "--labels", "more.csv", "--guess-column", "rule", "--classes", "classes.txt"
    status, _, err = run("label", "data.csv", "@options.txt", *more, "--json", "r.json")
    assert status == 0 and "'owl=bird' names no class" in err
    assert set(json.loads(Path("r.json").read_text())["classes"]) == {"-a=b", "bird"}


def test_labels_in_sets_and_arrays_are_renamed(run):
    np.save("y.npy", [-1] * 5 + [0, 1] + [-1] * 4 + [2])
    names = "--rename", "0=fish", "--rename", "1=bird", "--rename", "2=bird"
    assert labels(run("label", *BARE, "--labels", "y.npy", *names)) == KINDS
    retype("data.csv", 5, sort="fish|wet")
    outcome = run("label", *OWN, "--task", "multilabel", "--rename", "wet=sea")
    assert result(outcome)["labels"][5] == "fish|sea"


def test_a_word_with_an_at_sign_that_names_no_file(run):
    TABLE.assign(**{"@type": SEEDS}).to_csv("data.csv", index=False)
    assert labels(run("label", "data.csv", "--label-column", "@type")) == KINDS


# --- Workbooks, as a spreadsheet shows them


def test_the_sheet_of_labels(run):
    with pd.ExcelWriter("b.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"id": [5, 6], "label": ["bird", "fish"]}).to_excel(book, sheet_name="old")
        pd.DataFrame({"Read me": []}).to_excel(book, sheet_name="notes", index=False)
        pd.DataFrame({"id": [5, 6], "label": ["fish", "bird"]}).to_excel(book, sheet_name="new")
        book.sheets["old"].sheet_state = "veryHidden"
    command = ("label", *BARE, "--labels", "b.xlsx")
    assert "'notes', 'new', of which --sheet" in refusal(run(*command))
    assert "has no sheet 'newer'" in refusal(run(*command, "--sheet", "newer"))
    assert labels(run(*command, "--sheet", "new")) == KINDS


def test_our_sheet_is_found_behind_a_pivot_table(run):
    run("label", *OWN, "-o", "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    pivot = book.create_sheet("pivot", 0)
    for row in [["label", "count"], ["fish", 7], ["bird", 5]]:
        pivot.append(row)
    book.save("out.xlsx")
    assert given(run("label", *BARE, "--labels", "out.xlsx")) == {5: "fish", 6: "bird"}


def test_text_and_padded_ids_come_back_as_they_were(run):
    names = {"fish": "<r>a_x0041_\x07</r>", "bird": "http://b\uffff"}
    save(TABLE.assign(id=range(12), sort=SEEDS), "data.xlsx")
    book = openpyxl.load_workbook("data.xlsx")
    for cell in book.active["D"]:
        cell.number_format = "000"
    book.save("data.xlsx")
    renames = [f"--rename={old}={new}" for old, new in names.items()]
    run("label", "data.xlsx", *OWN[1:], *renames, "-o", "out.xlsx")
    found = result(run("label", "data.xlsx", *BARE[1:], "--labels", "out.xlsx"))
    assert (found.id[7], found.label.tolist()) == ("007", [names[kind] for kind in KINDS])


@pytest.mark.parametrize(
    ("footer", "n_rows"),
    [(["Sum,,,,2"], 12), (["Total,,,,2", "From the 1998 survey,,,,"], 12), (["auk,,,,"], 13)],
)
def test_a_footer_is_not_data(run, footer, n_rows):
    text = TABLE.assign(sort=SEEDS).set_axis(NAMES).to_csv(index_label="id")
    write("data.csv", *text.splitlines(), *footer)
    found = labels(run("label", *OWN))
    assert (len(found), found[:12]) == (n_rows, KINDS)


@pytest.mark.parametrize("form", ["{:.2f}-", "({:.2f})", "{:.1f} kg", "{:.2f}CR"])
def test_numbers_in_a_notation_that_is_not_read(run, form):
    cells = [form.format(row + 0.5) if row % 2 else row for row in range(12)]
    TABLE.assign(sort=SEEDS, cost=cells).to_csv("data.csv", index=False)
    assert f"row 1 has {cells[1]!r}" in refusal(run("label", *OWN))


# --- Messages


def test_predict_names_only_its_own_options(run):
    np.save("X.npy", POINTS)
    np.save("y.npy", SEEDS)
    run("label", "X.npy", "--labels", "y.npy", "--save", "m.npz")
    TABLE.assign(w="some words").to_csv("words.csv", index=False)
    np.savez("two.npz", a=POINTS, b=POINTS)
    options = set(re.findall(r"--[a-z-]+", run("predict", "--help-all")[1]))
    for name in ("words.csv", "two.npz"):
        named = set(re.findall(r"--[a-z-]+", refusal(run("predict", "m.npz", name))))
        assert named and named <= options


def test_the_summary_is_short(run):
    TABLE.assign(sort=[*NAMES[:9], "", "", ""]).to_csv("data.csv", index=False)
    _, _, err = run("label", *OWN, "-o", "out.csv", "--json", "r.json")
    assert err.splitlines()[-2].count("(") == 6 and "sources" not in err
    assert len(json.loads(Path("r.json").read_text())["classes"]) == 9

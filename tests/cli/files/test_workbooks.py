"""Workbooks go out readable, keep text as text, and come back as a person has filled them in."""

import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from samples import blobs
from small_files import refusal, result

from sparse_clgc.cli.files import workbook

X, Y, TRUTH = blobs(120)
KINDS = np.array(["007", "=bee", "cat", ""])
NOTES = ["=1+1", "@SUM(A1)", "#N/A", "a\x07b", "1-2", "word " * 40] * 20
DATA = "data.csv", "--label-column", "kind", "--exclude", "note"


@pytest.fixture(autouse=True)
def data(run):
    table = pd.DataFrame(X).add_prefix("x").assign(kind=KINDS[Y], note=NOTES)
    table.to_csv("data.csv", index_label="id")


def rows_of(sheet):
    header, *rows = sheet.iter_rows()
    return [dict(zip((cell.value for cell in header), row)) for row in rows]


def test_a_result_is_the_csv_with_the_data_beside_it(run):
    plain = result(run("label", *DATA))
    assert run("label", *DATA, "--show", "note", "-o", "out.xlsx")[0] == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    rows = rows_of(sheet)
    assert [row["label"].value for row in rows] == plain.label.str.lstrip("'").tolist()
    assert [row["note"].value for row in rows] == [x.replace("\x07", "_x0007_") for x in NOTES]
    assert {row[name].data_type for row in rows for name in ("note", "label")} == {"s"}
    assert sheet.freeze_panes == "A2"
    assert rows[0]["note"].alignment.wrap_text
    assert 40 < sheet.column_dimensions[rows[0]["note"].column_letter].width <= 80


@pytest.mark.parametrize("program", [None, "libreoffice"])
def test_a_filled_in_sheet_comes_back(run, tmp_path, program):
    if program and not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    assert run("suggest", *DATA, "--show", "note", "-n", 4, "-o", "sheet.xlsx")[0] == 0
    book = openpyxl.load_workbook("sheet.xlsx")
    drop_down = book.active.data_validations.dataValidation[0]
    assert not drop_down.showErrorMessage  # so it takes other text too
    assert [cell.value for cell in book["classes"]["A"]] == KINDS[:3].tolist()
    confirmed, corrected, new, _ = rows = rows_of(book.active)
    confirmed["guess_ok"].value, corrected["label"].value, new["label"].value = "x", "007", "dove"
    book.save("sheet.xlsx")
    name = "sheet.xlsx"
    if program:
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        options = "--headless", "--convert-to", "xlsx", "--outdir", "saved", name
        subprocess.run([program, profile, *options], check=True, capture_output=True)
        name = "saved/sheet.xlsx"
    found = result(run("label", *DATA, "--labels", name)).loc[
        [int(row["id"].value) for row in rows]
    ]
    assert found.status.tolist() == ["given"] * 3 + ["inferred"]
    assert found.label.str.lstrip("'").tolist()[:3] == [confirmed["guess"].value, "007", "dove"]
    assert name in refusal(run("suggest", *DATA, "--show", "note", "-o", name))


def test_too_many_rows_are_refused_before_the_fit(run, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 100)
    monkeypatch.setattr("sparse_clgc.cli.route.run_fit", None)
    assert "at most 100 rows" in refusal(run("label", *DATA, "-o", "out.xlsx"))


@pytest.mark.parametrize("name", ["groups.xlsx", "groups.csv"])
def test_a_sheet_without_rows_is_written_and_can_be_written_again(run, name):
    half = pd.read_csv("data.csv").assign(kind=np.where(np.arange(120) % 2, KINDS[TRUTH], ""))
    half.to_csv("data.csv", index=False)
    status, _, err = run("discover", *DATA, "--show", "note", "-o", name)
    assert status == 0 and "found nothing" in err
    assert "has no rows" in refusal(run("label", *DATA, "--labels", name))
    assert run("discover", *DATA, "-o", name)[0] == 0

"""A run's files are checked before the fit, and then appear together or not at all."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from small_files import POINTS, SEEDS, TABLE, refusal

from sparse_clgc import load
from sparse_clgc.cli import output

LABEL = ("label", "data.csv", "--label-column", "sort")
PROGRAM = " ".join([sys.executable, "-m", "sparse_clgc", *LABEL])


@pytest.fixture(autouse=True)
def data(run):
    TABLE.assign(sort=SEEDS).replace("fish", "魚").to_csv("data.csv", index=False)


def shell(line, **variables):
    return subprocess.run(line, shell=True, capture_output=True, env=os.environ | variables)


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    "mishap",
    [full_disk, *(lambda n=n: signal.raise_signal(n) for n in (signal.SIGHUP, signal.SIGTERM))],
)
def test_a_late_failure_keeps_both_old_files_and_no_draft(run, monkeypatch, mishap):
    old = {"out.csv": "old labels", "m.npz": "old model"}
    for name, content in old.items():
        Path(name).write_text(content)
    monkeypatch.setattr(output, "write_json", lambda *_: mishap())
    handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    try:
        assert run(*LABEL, "-o", "out.csv", "--save", "m.npz")[0] == 1
    finally:
        signal.signal(signal.SIGHUP, handler)
    assert {name: Path(name).read_text() for name in os.listdir() if name != "data.csv"} == old


def test_outputs_are_refused_before_the_fit(run, monkeypatch):
    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.delattr("sparse_clgc.cli.route.run_fit")
    assert ".feather is not written" in refusal(run(*LABEL, "-o", "x.feather"))
    Path("out.csv").touch()
    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    assert "Read-only file system" in refusal(run(*LABEL, "-o", "out.csv"))


def test_a_log_is_appended_to_in_utf8():
    Path("log").write_text("earlier\n")
    shell(f"{PROGRAM} -o /dev/stdout >> log; {PROGRAM} >> log", PYTHONIOENCODING="cp1252")
    log = Path("log").read_text(encoding="utf-8")
    assert log.startswith("earlier\nid,label")
    assert log.count("魚") == 2 * 12  # as the label, and as the guess


def test_the_model_is_kept_when_the_reader_leaves():
    shell(f"{PROGRAM} --save m.npz | true")
    assert load("m.npz").predict(TABLE).tolist() == ["魚"] * 6 + ["bird"] * 6


def test_closed_standard_output():
    done = shell(f"{PROGRAM} >&-")
    assert (done.returncode, b"Standard output is closed" in done.stderr) == (2, True)
    assert shell(f"{PROGRAM} -o out.csv >&-").returncode == 0
    assert len(Path("out.csv").read_text().splitlines()) == 1 + len(POINTS)

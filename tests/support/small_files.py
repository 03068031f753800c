"""Twelve rows in two far groups, where a label that is one row off changes the answer."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

POINTS = (np.repeat(np.eye(3)[:2] * 5, 6, axis=0) + np.random.default_rng(1).random((12, 3))).round(
    3
)
NAMES = ["cod", "dab", "eel", "gar", "koi", "ray", "jay", "owl", "tit", "emu", "kea", "moa"]
KINDS = ["fish"] * 6 + ["bird"] * 6
SEEDS = [""] * 5 + ["fish", "bird"] + [""] * 5  # on both sides of the border
TABLE = pd.DataFrame(POINTS, columns=["u", "v", "w"])


def write(name, *lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def table(out):
    return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)


def result(outcome):
    status, out, err = outcome
    assert status == 0, err
    return table(out)


def labels(outcome):
    return result(outcome).label.tolist()


def refusal(outcome):
    status, out, err = outcome
    assert (status, out) == (2, "")
    return err.splitlines()[-1]

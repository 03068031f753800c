"""Small models of each kind, with new rows, for the files of format 5 in tests/saved.

The last release that was called 0.1.0 wrote those files and their answers. With its source first
on the path, the command was `python tests/support/release_cases.py tests/saved`. Do not run it
with a later release, whose answers would then be compared with themselves.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparse_clgc import CLGC, GraphRegressor, MultiLabelCLGC, audit, audit_sample

NAMES = ["table", "network", "guesses", "shares", "audited", "regression", "label-sets"]
N_FITTED, N_NEW = 60, 12

# NumPy promises that this older generator gives the same numbers in every version.
_RANDOM = np.random.RandomState(0)
_TRUTH = np.arange(N_FITTED + N_NEW) % 3
# The classes overlap, so that the probabilities are far from 0 and 1.
_ROWS = 2.5 * np.eye(3)[_TRUTH] + _RANDOM.normal(size=(len(_TRUTH), 3))
_TABLE = pd.DataFrame(
    {
        "length": np.where(np.arange(len(_TRUTH)) % 11 == 0, np.nan, _ROWS[:, 0]),
        "price": 1000 * _ROWS[:, 1],
        "colour": np.where(_ROWS[:, 2] > 1, "red", "blue"),
    }
)
_TABLE.loc[len(_TABLE) - 1, "colour"] = "green"  # which only a new row has
# Each node has an edge to three fitted nodes, of which two are of its class.
_ENDS = (
    3 * _RANDOM.randint(N_FITTED // 3, size=(len(_TRUTH), 3)) + (_TRUTH[:, None] + [0, 0, 1]) % 3
)
_EDGES = pd.DataFrame({"source": np.arange(len(_TRUTH)).repeat(3), "target": _ENDS.ravel()})
_EDGES = _EDGES[_EDGES.source != _EDGES.target].drop_duplicates()
_GUESSES = np.where(_RANDOM.rand(N_FITTED, 2) < 0.8, _TRUTH[:N_FITTED, None], _RANDOM.randint(3))


def fitted(name: str) -> Any:
    """Fit the model of one case."""
    X, truth, known = _ROWS[:N_FITTED], _TRUTH[:N_FITTED], np.arange(N_FITTED) < 18
    y = np.where(known, truth, -1)
    match name:
        case "table":
            return CLGC().fit(_TABLE[:N_FITTED], np.where(known, np.array([*"abc"])[truth], None))
        case "network":
            return CLGC().fit(X, y, graph=_EDGES[_EDGES.source < N_FITTED])
        case "guesses":
            return CLGC().fit(X, y, guesses=_GUESSES)
        case "shares":
            return CLGC(class_prior={0: 0.5, 1: 0.3, 2: 0.2}).fit(X, y)
        case "audited":
            rows = audit_sample(model := CLGC().fit(X, y), 40)
            audit(model, rows, truth[rows], accuracy=0.92, risk=0.2)
            return model
        case "regression":
            return GraphRegressor().fit(X, np.where(known, X[:, 0] - X[:, 1] ** 2, np.nan))
    return MultiLabelCLGC().fit(X, np.where(known[:, None], X > 1, np.nan))


def answers(name: str, model: Any) -> dict[str, np.ndarray]:
    """Collect what a case's model says of its new rows."""
    X = _TABLE[N_FITTED:] if name == "table" else _ROWS[N_FITTED:]
    edges = _EDGES[_EDGES.source >= N_FITTED] if name == "network" else None
    found = {"predict": np.array(model.predict(X, edges=edges).tolist())}
    if name != "regression":
        found["predict_proba"] = model.predict_proba(X, edges=edges)
    if isinstance(model, CLGC):
        found["novelty"] = model.novelty(X, edges=edges)
        found["status"] = np.array(model.to_frame(X, edges=edges).status.tolist())
    return found


if __name__ == "__main__":
    for name in NAMES:
        (model := fitted(name)).save(Path(sys.argv[1], f"{name}-v5.npz"))
        np.savez(Path(sys.argv[1], f"{name}-answers-v5.npz"), **answers(name, model))

"""What users would get without us, on the same folds."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from ..fitting.problem import Problem
from ..graph.space import squared_norms
from ..system import Array, Matrix


def baselines(problem: Problem, folds: Array) -> dict[str, float]:
    """The accuracy of naming the commonest class, and of a logistic regression."""
    codes = problem.labels.codes
    found = {"majority": float(np.bincount(codes[folds >= 0]).max() / np.sum(folds >= 0))}
    features = problem.graph.coordinates if problem.features is None else problem.features
    if features is not None:
        labelled = _normalized(features[problem.labels.rows])
        right = [
            logistic(labelled[folds != fold], codes[folds != fold], labelled[folds == fold])
            == codes[folds == fold]
            for fold in range(folds.max() + 1)
        ]
        found["logistic"] = float(np.concatenate(right).mean())
    return found


def logistic(known: Matrix, codes: Array, unknown: Matrix) -> Array:
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return LogisticRegression(C=30, max_iter=200).fit(known, codes).predict(unknown)


def _normalized(rows: Matrix) -> Matrix:
    """Of unit mean square length, so that one C suits any data. Sparse rows keep their zeros."""
    rows = rows.astype(np.float64)
    if not sparse.issparse(rows):
        rows -= rows.mean(axis=0)
    return rows / (np.sqrt(squared_norms(rows).mean()) or 1.0)

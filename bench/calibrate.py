"""Fit the weights in sparse_clgc/decision/confidence.py, on other draws than the benchmark's."""

import argparse
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy_cases import Case, all_cases, calibration_error, scored_rows
from scipy.optimize import minimize
from scipy.special import expit

from sparse_clgc import CLGC
from sparse_clgc.decision.confidence import Setting

FIRST_DRAW = 100
# What a case's mean under- and over-confidence cost, beside its log loss.
TIMID_COST, BOLD_COST = 40, 100


def observations(case: Case) -> tuple[np.ndarray, np.ndarray, float]:
    """Features and correctness of some rows from each draw, and the rate of chance."""
    features, right, original = [], [], Setting.features
    for y in case.labels(FIRST_DRAW):
        with patch.object(Setting, "features", autospec=True, side_effect=original) as spy:
            model = CLGC(class_prior=case.prior, n_jobs=1).fit(case.graph, y)
        parts = [np.broadcast_arrays(*original(*call.args)) for call in spy.call_args_list]
        rows = np.flatnonzero(scored_rows(case, y, model.reached_) & model.reached_)
        rows = np.random.default_rng(0).permutation(rows)[:1500]
        features.append(np.hstack(parts).T[rows])
        right.append(model.transduction_[rows] == case.truth[rows])
    return np.vstack(features), np.concatenate(right), 1 / len(model.classes_)


def predicted(weights: np.ndarray, features: np.ndarray, chance: float) -> np.ndarray:
    return chance + (1 - chance) * expit(features @ weights)


def fit(observed: list) -> np.ndarray:
    def loss(weights: np.ndarray) -> float:
        total = 0.0
        for features, right, chance in observed:
            p = predicted(weights, features, chance).clip(1e-6, 1 - 1e-6)
            bias = np.mean(p - right)
            total += (BOLD_COST if bias > 0 else TIMID_COST) * bias**2
            total -= np.log(np.where(right, p, 1 - p)).mean()
        return total

    return minimize(loss, np.zeros(observed[0][0].shape[1])).x


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--citations", type=Path, help="a folder with cora/ and citeseer/")
    warnings.simplefilter("ignore")
    cases = all_cases(parser.parse_args().citations)
    observed = [observations(case) for case in cases]
    weights = fit(observed)
    print("WEIGHTS =", weights.round(2).tolist())
    print("calibration error: fitted on all cases, and without the cases on the same data")
    for case, (features, right, chance) in zip(cases, observed):
        others = fit([seen for other, seen in zip(cases, observed) if other.load is not case.load])
        errors = (
            calibration_error(predicted(w, features, chance), right) for w in (weights, others)
        )
        print(f"{case.name:45}", *(f"{error:.3f}" for error in errors))

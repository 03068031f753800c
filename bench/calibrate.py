"""Fit the weights of `Confidence`, and show how they do on data that they were not fitted on."""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accuracy_cases import Case, all_cases, calibration_error, scored_rows
from real import real_cases
from scipy.optimize import minimize

from sparse_clgc import CLGC
from sparse_clgc.decision.confidence import Confidence

WEIGHTS = ("level", "slope", "per_class_count", "per_low_margin", "known_shares", "untested")
FIRST_DRAW = 100


def observations(case: Case) -> list[tuple[tuple, np.ndarray, np.ndarray]]:
    """For each draw: what `Confidence` learns from, and some rows' certainty and correctness."""
    found, learn = [], Confidence.learn
    for y in replace(case, draws=min(case.draws, 3)).labels(FIRST_DRAW):
        with patch.object(Confidence, "learn", autospec=True, side_effect=learn) as spy:
            model = CLGC(class_prior=case.prior).fit(case.graph, y)
        rows = np.flatnonzero(scored_rows(case, y, model.reached_) & model.reached_)
        rows = np.random.default_rng(0).permutation(rows)[:1500]
        curve = learn(*spy.call_args.args)
        certainty = np.interp(model.confidence_[rows], curve.confidences, curve.certainties)
        found.append((spy.call_args.args[1:], certainty, (model.transduction_ == case.truth)[rows]))
    return found


def error(confidence: Confidence, observed: list) -> float:
    errors = [
        calibration_error(confidence.learn(*inputs)(certainty), right)
        for inputs, certainty, right in observed
    ]
    return 100 * float(np.mean(errors))


def fit(observed: list) -> Confidence:
    def with_weights(weights: np.ndarray) -> Confidence:
        return Confidence(**dict(zip(WEIGHTS, weights.tolist())))

    start = [getattr(Confidence(), name) for name in WEIGHTS]
    options = {"eps": 0.03, "maxiter": 15}
    best = minimize(lambda weights: error(with_weights(weights), observed), start, options=options)
    return with_weights(best.x)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="the folder of bench/real.py")
    parser.add_argument("--citations", type=Path, help="a folder with cora/ and citeseer/")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    groups = {"general": all_cases(args.citations), "real": real_cases(args.real)}
    observed = {
        name: [draw for case in cases for draw in observations(case)]
        for name, cases in groups.items()
    }
    fitted = {name: fit(draws) for name, draws in observed.items()}
    fitted |= {"both": fit(observed["general"] + observed["real"]), "as shipped": Confidence()}
    for name, confidence in fitted.items():
        weights = {weight: round(getattr(confidence, weight), 2) for weight in WEIGHTS}
        errors = {group: round(error(confidence, draws), 1) for group, draws in observed.items()}
        print(f"{name}: {weights}; mean calibration error {errors}")

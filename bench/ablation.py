"""Drop each stage of the decision in turn: the change in accuracy and in calibration error."""

import argparse
import warnings
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from accuracy_cases import Case, all_cases, calibration_error, scored_rows
from joblib import Parallel, delayed
from measure import row
from real import real_cases

from sparse_clgc import CLGC
from sparse_clgc.decision.decide import Stages
from sparse_clgc.estimators import read_settings
from sparse_clgc.model.classes import infer
from sparse_clgc.model.local import LocalEngine
from sparse_clgc.model.problem import checked_labels, pose


def variants() -> dict[str, Stages]:
    full = Stages()
    features = full.features
    optional = ("label_cap", "background", "share_matching", "features", "sharpening")
    found = {"all stages": full} | {name: replace(full, **{name: None}) for name in optional}
    found["smoothing and sharpening"] = replace(full, smoothing=None, sharpening=None)
    found["smoothing"] = replace(full, smoothing=None)
    found["metric"] = replace(full, features=replace(features, metric=None))
    found["noisy ridge"] = replace(
        full, features=replace(features, model=replace(features.model, most_to_choose=0))
    )
    for name in (field.name for field in fields(features.gate)[1:]):
        gate = replace(features.gate, **{name: 0.0})
        found[f"gate: {name}"] = replace(full, features=replace(features, gate=gate))
    fixed = replace(full.confidence, level_spread=0.0, lapses=(0.0,), lapse_prior=(1.0,))
    return found | {"adaptive confidence": replace(full, confidence=fixed)}


class SolvedOnce(LocalEngine):
    """No stage changes the solve, so each variant starts from a copy of the first one's."""

    solved = None

    def solve(self, equation):
        if self.solved is None:
            self.solved = super().solve(equation), self.rows
        self.rows = self.solved[1].copy()
        return self.solved[0]


def measure(case: Case, draws: int) -> np.ndarray:
    """Accuracy and calibration error under each variant, in points."""
    warnings.simplefilter("ignore")
    settings, results = read_settings(CLGC(class_prior=case.prior, n_jobs=1)), []
    for y in replace(case, draws=min(case.draws, draws)).labels():
        engine = SolvedOnce(pose(settings, case.graph, checked_labels(settings, y)))
        results.append([])
        for stages in variants().values():
            with settings.applied():
                infer(replace(settings, stages=stages), engine)
            rows = scored_rows(case, y, engine.reached)
            probabilities = engine.rows.values[rows]
            right = probabilities.argmax(axis=1) == case.truth[rows]
            confidence = probabilities.max(axis=1) * engine.reached[rows]
            results[-1].append([right.mean(), calibration_error(confidence, right)])
    return 100 * np.mean(results, axis=0)


def measure_all(cases: list[Case], draws: int) -> list[np.ndarray]:
    """Cases on the same data share a process, and so a graph. Large ones get one draw."""
    return [
        measure(case, draws if len(case.truth) * case.truth.max() < 200_000 else 1)
        for case in cases
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, help="the folder of bench/real.py")
    parser.add_argument("--citations", type=Path, help="a folder with cora/ and citeseer/")
    parser.add_argument("--draws", type=int, default=3)
    args = parser.parse_args()
    groups = {"general": all_cases(args.citations)} | (
        {"real": real_cases(args.real)} if args.real else {}
    )
    row("Cases", "without", "accuracy", "its worst change", "in", "calibration error")
    for group, cases in groups.items():
        by_data = [
            [case for case in cases if case.load is load]
            for load in dict.fromkeys(case.load for case in cases)
        ]
        found = Parallel(-1)(delayed(measure_all)(some, args.draws) for some in by_data)
        names, results = [case.name for some in by_data for case in some], np.concatenate(found)
        changes = results - results[:, :1]
        for place, variant in enumerate(variants()):
            accuracy, calibration = changes[:, place].T
            worst = accuracy.argmin()
            figures = f"{accuracy.mean():+.2f}", f"{accuracy[worst]:+.1f}"
            row(group, variant, *figures, names[worst], f"{calibration.mean():+.2f}")

"""Drop each source and stage in turn, on the sets of suites.py that took part in development."""

import argparse
import warnings
from contextlib import nullcontext
from copy import copy
from pathlib import Path
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from measure import row
from suites import find_sets, load

from sparse_clgc.cli.scaling import draw_labels
from sparse_clgc.model.stacking import answers, classifier, decide

ONE_LABEL, EDGES_ALONE = "vectors, one label a class", "networks, edges alone"


def variants() -> dict:
    """Return, by name, a patch that leaves out each source or step."""
    gather = decide.gather_sources

    def without(name: str):
        def gather_others(*args):
            return {other: source for other, source in gather(*args).items() if other != name}

        return patch.object(decide, "gather_sources", gather_others)

    def none_missing(*args):
        return 0.0 * args[-1]

    names = ["linear", "forest", "neighbours", "links", "averaged features", "features by hop"]
    return {
        "nothing": nullcontext(),
        **{name: without(name) for name in names},
        "the learnt metric": patch.object(classifier, "_with_learnt_metric", lambda x, *_: x),
        "the prior by cut edges": patch.object(decide, "graph_share", lambda _: 0.5),
        "reliance on the graph": patch.object(answers, "_RARELY", 0.0),
        "making up for missing labels": patch.object(decide, "count_missing_labels", none_missing),
    }


def measure(path: Path, suite: str) -> list[np.ndarray]:
    """For each way of drawing labels, the change in accuracy and in calibration error."""
    warnings.simplefilter("ignore")
    data, model, changes = load(path), None, []
    data = data._replace(X=None) if suite == EDGES_ALONE else data
    draws = [y for _, y in data.labels(1)]
    if suite == ONE_LABEL:
        draws = [draw_labels(data.truth, 1, seed) for seed in range(3)]
    for y in draws:
        model, results = model or data.fit(y), []
        for variant in variants().values():
            with variant:
                results.append(data.scored(copy(model).refit(y), y))  # all from one start
        changes.append(np.subtract(results[1:], results[0]))
    return changes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that of suites.py")
    suites, found = find_sets(parser.parse_args().folder, "development"), {}
    suites |= {ONE_LABEL: suites["vectors"], EDGES_ALONE: suites["networks"]}
    for suite, paths in suites.items():
        quick = [path for path in paths if path.stem != "clinc150"]
        changes = Parallel(-1)(delayed(measure)(path, suite) for path in quick)
        found[suite] = np.concatenate(changes)
    row("Without", *found, "calibration error")
    for place, name in enumerate([*variants()][1:]):
        changes = [x[:, place, 0] for x in found.values()]
        cells = [
            f"{x.mean():+.2f} ({x.min():+.1f})" if abs(x).max() > 0.05 else "" for x in changes
        ]
        row(name, *cells, f"{np.concatenate([*found.values()])[:, place, 1].mean():+.2f}")

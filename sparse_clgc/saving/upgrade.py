"""A saved file in today's format. No other code knows of the older ones."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.runtime.arrays import Array, spaced
from ..inputs.data_graph import DataGraph
from ..inputs.intake import column_medians
from ..inputs.parameters import METHODS, Settings
from ..inputs.preparation.notation import Notation
from ..inputs.preparation.squashing import no_limits
from ..inputs.votes import Votes
from ..model.classes import Resolved
from ..model.fit import Fit, Promise
from ..model.prediction import as_new_rows, describe_new_rows
from ..model.stacking.probabilities import as_probabilities
from ..model.tasks import TASKS, solve_problem
from .archive import PathLike, read_archive, reporting_damage
from .content import pack_fit, unpack_fit, unpack_problem
from .schema import check_content, check_problem

# Near a tie, a lead of 1 in probability is worth about this lead in log-odds.
_LOG_ODDS_A_PROBABILITY = 4.0
_MOST_CELLS = 1_000_000  # of the rows that stand in for new ones
_OLD_DEFAULTS = {"metric": "euclidean", "tol": 1e-6, "class_prior": "uniform"}


def read_saved(path: PathLike) -> DataGraph | tuple[Settings, Fit]:
    """Read a saved graph, or a saved fit and its settings."""
    with checked_content(path) as content:
        if content["kind"] == "Graph":
            return DataGraph.from_content(content["graph"])
        parameters = content["parameters"]
        parameters["text_columns"] = parameters["text_columns"] or ()  # JSON has only lists
        settings = Settings.checked(content["kind"], **parameters)
        fit = unpack_fit(content, settings)
        return settings, _with_moved_threshold(fit) if _has_old_pools(fit) else fit


@contextmanager
def checked_content(path: PathLike) -> Iterator[dict[str, Any]]:
    """Yield the file's content. An error in building objects from it is also reported as damage."""
    content = read_archive(path)
    with reporting_damage(path):
        upgrade(content)
        check_content(content)
        yield content


def upgrade(content: dict[str, Any]) -> None:
    """Bring the content of an older format to today's, in place."""
    version, graph, is_model = content.pop("version"), content["graph"], content["kind"] != "Graph"
    if version < 2:
        graph.update(coordinates=None, projection=None)
        if is_model and "feature_weight" in METHODS[content["kind"]].parameters:
            content["parameters"]["feature_weight"] = "auto"
    if version < 3 and is_model:
        content["preparation"] = None
    if version < 4:
        graph.update(names=None, shuffled=None, recall="auto")
        if is_model:
            _upgrade_schema(content)
            (_upgrade_classes if "labels" in content else _upgrade_values)(content)
    if version < 5 and graph["neighbors"]:
        graph["neighbors"].pop("places", None)
        graph["neighbors"].pop("merges_copies", None)
        graph["neighbors"]["cells"] = None
    if version < 6 and is_model and content["hints"]:
        _upgrade_guesses(content["hints"])
    if version < 5 and is_model:
        content["schema"]["medians"] = _find_medians(content["schema"], content["features"])
        _upgrade_preparation(content["schema"]["preparation"])
        _upgrade_to_stacker(content)
    if version < 6:
        if graph["projection"]:
            graph["projection"].setdefault("gaps", None)
        _upgrade_defaults(content["parameters"] if is_model else content.get("source") or {})
    if version < 6 and is_model:
        _upgrade_fields(content)


def _upgrade_defaults(parameters: dict[str, Any]) -> None:
    """Replace the old defaults, which acted as "auto" does now."""
    for name, default in _OLD_DEFAULTS.items():
        if isinstance(parameters.get(name), type(default)) and parameters[name] == default:
            parameters[name] = "auto"


def _upgrade_guesses(hints: dict[str, Any]) -> None:
    """Turn the array of rows × raters into a list of votes."""
    guesses = hints.pop("guesses")
    raters, rows = np.nonzero(guesses.T >= 0)
    votes = Votes(rows, raters, guesses[rows, raters], *guesses.shape)
    hints.update(votes=vars(votes), raters=None)


def _upgrade_fields(content: dict[str, Any]) -> None:
    """Rename three fields, and take from the report what format 6 keeps beside it."""
    fitted, stacker = content["fitted"], content["stacker"]
    report, threshold = fitted["report"], fitted.pop("threshold")
    shift = np.zeros(len(stacker["weights"]["offsets"]))
    stacker.update(low_density=stacker.pop("weak_reach"), shift=shift, lacking={})
    stacker["far_length"] = 6.0  # its coordinates are in median lengths, which are shorter
    fitted.update(reliance=fitted.pop("support"), label_density=fitted.pop("reach"))
    fitted.update(uses_features=report["features_answer"], resolved=None, raters=None, promise=None)
    if METHODS[content["kind"]].task == "classes":
        prior = np.array(report["class_prior"], float)
        fitted["resolved"] = vars(Resolved(report["eta"], prior, prior, report["held_out"]))
    if threshold:
        figures, counts = report.get("audit", {}), report.get("counts", {})
        fitted["promise"] = vars(Promise(threshold, threshold, None, None, figures, counts))


def _has_old_pools(fit: Fit) -> bool:
    """Tell whether an audited fit's stacker only mimics the pools of format 4."""
    promise = fit.promise
    if promise is None or promise.new_threshold != promise.threshold or promise.threshold == np.inf:
        return False
    some = spaced(np.arange(len(fit.values)), 100)
    return np.array_equal(fit.values[some], fit.graph_scores[some])


def _with_moved_threshold(fit: Fit) -> Fit:
    """Move the threshold for new rows, so that the same share of them passes as before.

    Such a stacker is surer of a new row than format 4 was, which took a weighted mean of the
    neighbours' probabilities and the features'. The fitted rows stand in for new ones.
    """
    assert fit.promise
    graph, promise = fit.problem.graph, fit.promise
    rows = spaced(np.flatnonzero(~fit.problem.labels.mask), _MOST_CELLS // len(fit.classes))
    placed = as_new_rows(graph, rows)
    coordinates = None if graph.coordinates is None else graph.coordinates[rows]
    described = describe_new_rows(fit, placed, coordinates)
    confidence = TASKS["classes"].values(fit, fit.stacker, described).max(axis=1)
    before = placed.average(fit.values)
    if fit.stacker.fallback.by_source and not graph.options.precomputed:
        by_features = as_probabilities(
            fit.stacker(described.with_inputs(reliance=np.zeros(len(rows))))
        )
        before += fit.report["feature_weight"] * (by_features - before)
    passed = min(
        np.mean(x >= promise.threshold) for x in (before.max(axis=1), fit.confidence[rows])
    )
    moved = max(float(np.quantile(confidence, 1 - passed)), promise.threshold)
    return replace(fit, promise=replace(promise, new_threshold=moved))


def _find_medians(schema: dict[str, Any], features: Any) -> Array | None:
    """Work out what fills the blanks of a frame that needed no preparation."""
    if schema["names"] is None or schema["preparation"] or not isinstance(features, np.ndarray):
        return None
    mean, deviation = schema["scaling"] or (0.0, 1.0)
    return mean + deviation * column_medians(features)


def _upgrade_preparation(preparation: dict[str, Any] | None) -> None:
    """Add what format 5 brought to a preparation.

    Before format 5, no values were squashed and no text was read as times.
    """
    for encoder in preparation["encoders"] if preparation else ():
        if encoder["kind"] == "numbers":
            encoder["limits"] = no_limits(len(encoder["mean"]))
            encoder["notation"]["times"] = False


def _upgrade_schema(content: dict[str, Any]) -> None:
    content["parameters"].update(prepare="auto", text_columns=(), text_model=None, recall="auto")
    content["hints"] = None
    fitted, preparation = content["fitted"], content.pop("preparation")
    if preparation:
        sentences = (note.removesuffix(".").rpartition("': ") for note in preparation.pop("notes"))
        preparation["treatments"] = {names.removeprefix("'"): done for names, _, done in sentences}
        preparation["inputs"] = None
        if preparation["text"] and preparation["text"]["kind"] == "embedding":
            preparation["text"].update(role=None, revision=None)
        for encoder in preparation["encoders"]:
            if encoder["kind"] == "numbers":
                encoder["notation"] = vars(Notation())
    keys = {"count": "n_features_in_", "names": "feature_names_in_", "scaling": "_scaling"}
    content["schema"] = {name: fitted.get(key) for name, key in keys.items()}
    content["schema"]["preparation"] = preparation


def _upgrade_classes(content: dict[str, Any]) -> None:
    old = content["fitted"]
    fitted = {name: old[f"{name}_"] for name in ("scores", "confidence", "reached", "report")}
    content["fitted"] = fitted | {"values": old["label_distributions_"], "threshold": 0.0}
    if content.get("learnt") is not None:
        content["fitted"].update(strength=old["strength"], novelty=old["novelty_"])
        learnt, weight = content["learnt"], old["report_"]["feature_weight"]
        learnt.update(_as_pools(learnt.pop("features"), weight, np.zeros(len(old["scores_"][0]))))
    else:
        content["learnt"] = _as_pools(None, 0.0, np.zeros(len(old["scores_"][0])))


def _upgrade_values(content: dict[str, Any]) -> None:
    """Upgrade a fit of real values or of label sets to format 4.

    These files do not say which values were given.
    """
    old = content["fitted"]["columns"]
    values = old["values"]
    given = {"rows": np.empty(0, int), "shares": values[:0], "n_rows": len(values)}
    content["labels"] = {"classes": old["names"], **given}
    usual = old["of_graph"][:: 1 + len(values) // 100_000].mean(axis=0)
    content["learnt"] = _as_pools(old["features"], 1.0, usual)
    content["fitted"] = {name: old[name] for name in ("values", "reached", "report")}
    content["fitted"].update(carried=old["of_graph"], threshold=0.0)


def _as_pools(kernel: dict[str, Any] | None, weight: float, offsets: Array) -> dict[str, Any]:
    """Make the pools of format 4 from the one model of the features that older formats had."""
    models = {"kernel": kernel | {"kind": "kernel"}} if kernel else {}
    ones = dict.fromkeys(models, 1.0)
    weights = {"graph": 1 - weight} | dict.fromkeys(models, weight)
    pool = {"weights": weights, "units": {"graph": 1.0} | ones, "offsets": offsets}
    by_features = {"weights": ones, "offsets": offsets} if kernel else None
    return {"models": models, "pool": pool, "by_features": by_features}


def _upgrade_to_stacker(content: dict[str, Any]) -> None:
    """Turn the pools of format 4 into a stacker that answers new rows as nearly as it can.

    A new row then took the mean of its neighbours' answers, so those become the graph's scores.
    """
    learnt, fitted = content.pop("learnt"), content["fitted"]
    models = {"graph": {"kind": "stored", "place": None}} | learnt["models"]
    if content["graph"]["neighbors"]:  # the labels near by are only read in a network now
        models = {name: x for name, x in models.items() if name not in ("neighbours", "links")}
    units = {name: learnt["pool"]["units"][name] for name in models} | {"graph": 1.0}
    # Beside a user's own graph, a new row came with its edges or its features, and never both.
    has_both = "precomputed" not in (content["graph"]["metric"], content["graph"]["affinity"])
    are_classes = METHODS[content["kind"]].task == "classes"
    weigh = _weigh_probabilities if are_classes else _weigh_values
    weights, offsets = weigh(learnt, fitted, has_both)
    alone = learnt["by_features"] or {"weights": {}, "offsets": offsets}
    content["stacker"] = {
        "models": models,
        "units": units,
        "weights": {"by_source": dict.fromkeys(models, 0.0) | weights, "offsets": offsets},
        "fallback": {"by_source": alone["weights"], "offsets": alone["offsets"]},
        "weak_reach": 0.0,
    }
    fitted.pop("carried", None)
    fitted.update(
        answered=fitted["reached"] | bool(fitted["report"].get("attributes_answer")),
        support=fitted["reached"].astype(np.float32),
        weak_scores=None,
        reach=fitted.pop("strength", None),
    )
    fitted["report"].setdefault("features_answer", bool(alone["weights"]))
    content["novelty"] = novelty = learnt.get("novelty")
    if novelty:
        novelty.update(isolation=novelty.pop("weakness"), isolation_weight=0.5, far_weight=0.0)
    elif are_classes:
        _learn_novelty(content)


def _weigh_probabilities(
    learnt: dict[str, Any], fitted: dict[str, Any], has_both: bool
) -> tuple[dict[str, float], Array]:
    """Mimic, in log-odds, a weighted mean of the neighbours' and the features' probabilities."""
    values, alone = fitted["values"], learnt["by_features"]
    fitted["graph_scores"] = dict(values) if isinstance(values, dict) else values
    n_classes = len(learnt["pool"]["offsets"])
    certain = math.log(50 * n_classes)  # the log-odds that a probability of 1 turns into
    if not (alone and has_both):
        return {"graph": certain}, np.zeros(n_classes)
    share = fitted["report"]["feature_weight"]
    factor = certain * share / _LOG_ODDS_A_PROBABILITY
    weights = {name: factor * weight for name, weight in alone["weights"].items()}
    return weights | {"graph": certain * (1 - share)}, factor * alone["offsets"]


def _weigh_values(
    learnt: dict[str, Any], fitted: dict[str, Any], has_both: bool
) -> tuple[dict[str, float], Array]:
    """Keep the weights of real values or label sets, whose graph term was stored as `carried`."""
    carried = fitted["carried"]
    usual = carried[:: 1 + len(carried) // 100_000].mean(axis=0)
    fitted["graph_scores"] = carried - usual
    return (learnt["pool"]["weights"] if has_both else {}) | {"graph": 1.0}, usual


def _learn_novelty(content: dict[str, Any]) -> None:
    """Format 1 had no novelty. A fit on the saved graph gives it, and the saved answers stay."""
    check_problem(content)
    settings = Settings.checked(content["kind"], **content["parameters"])
    fit = solve_problem(replace(settings, feature_weight=0.0), unpack_problem(content))
    packed = pack_fit(fit)
    content.update(graph=packed["graph"], novelty=packed["novelty"])
    content["fitted"].update(reach=fit.label_density, novelty=fit.novelty)
    content["fitted"]["report"].update(feature_weight=0.0, held_out=fit.report["held_out"])

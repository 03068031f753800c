"""A saved file's content in today's format. No other code knows of the older ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from ..labels import Labels
from ..runtime.archive import PathLike, read_archive, reporting_damage
from .content import inputs_from
from .fit import Fit
from .problem import Problem
from .saved_forms import check_content, check_solution
from .settings import METHODS, Settings


@contextmanager
def checked_content(path: PathLike) -> Iterator[dict[str, Any]]:
    """The file's content. An error in building objects from it is also reported as damage."""
    content = read_archive(path)
    with reporting_damage(path):
        upgrade(content)
        check_content(content)
        yield content


def upgrade(content: dict[str, Any]) -> None:
    version, graph, is_model = content.pop("version"), content["graph"], content["kind"] != "Graph"
    if version < 2:
        graph.update(coordinates=None, projection=None)
        if "feature_weight" in getattr(METHODS.get(content["kind"]), "parameters", ()):
            content["parameters"]["feature_weight"] = "auto"
    if version < 3 and is_model:
        content["preparation"] = None
    if version < 4:
        graph["names"] = None
        if graph["neighbors"]:
            graph["neighbors"]["merges_copies"] = graph["coordinates"] is not None
        if "labels" in content:
            content["fitted"]["threshold"] = 0.0
            # Format 1 had no novelty, nor has such a model once a later release has saved it again.
            if content.get("learnt") is None:
                _add_novelty(content)


def _add_novelty(content: dict[str, Any]) -> None:
    """By a fit on the saved graph. The saved answers stay, and the features have no weight."""
    check_solution(content)
    settings = Settings.of(METHODS[content["kind"]], **content["parameters"])
    problem = Problem(**vars(inputs_from(content)), labels=Labels(**content["labels"]))
    fit = Fit.of(replace(settings, feature_weight=0.0), problem)
    content.update(graph=fit.problem.graph.content(), learnt=asdict(fit.learnt))
    content["fitted"].update(strength=fit.strength, novelty_=fit.novelty)
    content["fitted"]["report_"].update(feature_weight=0.0, held_out=fit.report["held_out"])

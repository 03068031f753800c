"""The warnings of a fit. Each names what to change."""

from typing import Any

import numpy as np

from ..core.runtime.arrays import Array
from ..core.runtime.errors import option, warn
from ..inputs.labels import Labels
from ..inputs.messages import wording
from ..inputs.parameters import Settings

# Labels drawn at random have a contact near 1, and those of one batch of cells under 0.15.
LOW_CONTACT = 0.3
# An island is tiny with less than this part of an average class's rows.
_TINY_ISLAND = 0.25


def warn_of_doubts(report: dict[str, Any], labels: Any, settings: Settings) -> None:
    """Warn of the rows whose answer is a guess, and of labels that cannot do their work."""
    n_rows, are_classes = labels.n_rows, isinstance(labels, Labels)
    if (count := report["unreached"]) and not report["attributes_answer"]:
        source = "comes from the features alone" if report["features_answer"] else "is a guess"
        marks = wording(
            "reached_ is False" + ", confidence_ is 0" * are_classes, "status unreached"
        )
        wider = "" if settings.affinity == "precomputed" else f", or raise {option('n_neighbors')}"
        warn(
            f"{count:,} of {n_rows:,} rows are unreached: no path leads from them to a label, so "
            f"their {'class' if are_classes else 'value'} {source} ({marks}). Label a row in each "
            f"island{wider}."
        )
    if not are_classes:
        return
    # A few rows always sit on a boundary, and their confidence says so.
    if (undecided := report["undecided"]) > max(3, 0.002 * n_rows):
        cures = ["Label some of them", f"use a smaller {option('tol')}"]
        cures += [] if settings.eta == "auto" else [f"use {option('eta', 'auto')}"]
        cures += [f"use {option('mu_unlabeled', 0)}"] if settings.sigma_unlabelled else []
        warn(
            f"{undecided:,} of {n_rows:,} rows are decided by less than the solver's own error, "
            "or lie beyond the labels' range, so their class is a guess (their confidence is at "
            f"chance). {', or '.join(cures)}."
        )
    else:  # beyond their range, labels would seem to lie on islands
        _warn_of_islands(np.array(report["class_reach"]), labels)
    if report["contact"] < LOW_CONTACT:
        relied_on = "The features decide most rows. " if report["feature_weight"] > 0.5 else ""
        warn(
            "The labelled and the unlabelled rows barely touch in the graph, as when they come "
            f"from different batches. {relied_on}Confidence may be too high: label some rows of "
            "the other batch, or correct the batch effect first."
        )
    # Eq. 8 meets ω in the sums of the scores, which says little about the counts.
    asked, got = np.array(report["class_prior"]), np.array(report["class_shares"])
    if report["decision"] == "argmax" and np.ptp(asked) > 1e-9 and abs(asked - got).sum() > 0.4:
        warn(
            f"With {option('decision', 'argmax')} an unequal {option('class_prior')} swamps the "
            "labels: the largest class "
            f"was given {asked.max():.0%} and took {got[asked.argmax()]:.0%} of the rows. "
            f"Use {option('decision', 'auto')} or {option('decision', 'scaled')}."
        )


def _warn_of_islands(reach: Array, labels: Labels) -> None:
    """Warn of classes whose labels all lie on a tiny island.

    `reach` counts the rows on which each class's labels have any influence.
    """
    is_tiny = reach < _TINY_ISLAND * labels.n_rows / len(reach)
    if len(stranded := np.flatnonzero(is_tiny & (labels.counts > 0))):
        first = stranded[0]
        others = (
            f" (as do those of {len(stranded) - 1:,} more classes)" if len(stranded) > 1 else ""
        )
        warn(
            f"All labels of the class {labels.classes.tolist()[first]!r} lie on a tiny island of "
            f"{reach[first]:,} rows{others}, so the graph cannot give it to any other row. "
            "If the class has more rows, label one that is in the main part of the graph."
        )


def check_new_rows(reached: Array) -> None:
    """Warn of new rows whose answer is a guess."""
    if unreached := np.sum(~reached):
        warn(
            f"{unreached:,} of {len(reached):,} rows are unreached: they are blank, or far from "
            "all fitted rows, or no path leads from them to a label, so their answer is a guess. "
            "Check that their features are on the fitted scale, or "
            + wording("label some and use extend.", "label them together with the fitted rows.")
        )

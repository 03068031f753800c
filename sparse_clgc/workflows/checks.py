"""Read the checks of an audit, and make sure that they are a random sample."""

from typing import Any

import numpy as np

from ..core.options import CHANCE
from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, option
from ..inputs.labels import read_labels
from ..inputs.messages import some, wording
from ..inputs.names import RowNames, find_rows, in_row_order
from ..inputs.parameters import Settings
from ..inputs.spelling import canonical
from ..model.fit import Fit

# A sample that is random fails each test of that this seldom.
_ODD_SAMPLE = 1e-6


def read_checks(settings: Settings, fit: Fit, rows: Any, labels: Any) -> tuple[Array, Array]:
    """Return the checked rows' numbers, and their true classes."""
    rows, graph = np.asarray(rows), fit.problem.graph
    if rows.dtype.kind in "OU" and rows.ndim == 1:
        rows = np.array(find_rows(graph.names, graph.n_rows, rows.tolist()), int)
    checks = read_labels(_order_checks(rows, labels, fit), settings.unlabeled)
    if rows.dtype.kind not in "iu" or rows.shape != (checks.n_rows,):
        raise InputError(
            f"rows must be {checks.n_rows:,} row numbers, one for each label, as audit_sample "
            f"gives them; got {rows.dtype} in the shape {rows.shape}."
        )
    if len(blank := rows[~checks.mask]):
        raise InputError(
            f"{len(blank):,} of the {len(rows):,} rows are unchecked, such as row {blank[0]}, "
            "so the others are no random sample. Label every one; where you cannot tell, give "
            "unsure, which counts as an error."
        )
    return rows, checks.classes[checks.codes]


def _order_checks(rows: Array, labels: Any, fit: Fit) -> Any:
    """Join a pandas Series of checks to the rows by its index."""
    if rows.dtype.kind not in "iu" or rows.ndim != 1 or not hasattr(labels, "index"):
        return labels
    keys = fit.problem.graph.names.keys if fit.problem.graph.names else None
    names = [keys[row] if keys and 0 <= row < len(keys) else row for row in rows.tolist()]
    return in_row_order(labels, RowNames(names), len(rows), "labels")


def check_sample(fit: Fit, rows: Array, truth: Array, risk: float, of_class: Any = None) -> None:
    """Refuse checks that cannot test the fit, or that are plainly not a random sample."""
    CHANCE.check("risk", risk)
    labels = fit.problem.labels
    if not len(rows):
        raise InputError("None of the rows to check has a label yet. Fill some in.")
    if rows.min() < 0 or rows.max() >= labels.n_rows or len(np.unique(rows)) < len(rows):
        raise InputError(f"The checked rows must differ, and be from 0 to {labels.n_rows - 1:,}.")
    if len(fitted := rows[labels.mask[rows]]):
        raise InputError(
            f"The model was fitted with the labels of {len(fitted):,} of the checked rows (the "
            f"first is row {fitted[0]}), so they cannot test it. Fit without the checks, or draw "
            "a new sample."
        )
    if of_class is None and not set(truth.tolist()) & set(fit.classes.tolist()):
        raise InputError(
            f"No checked label, such as {truth.tolist()[0]!r}, is one of the classes, such as "
            f"{fit.classes.tolist()[0]!r}. Spell them alike."
        )
    is_audited = ~labels.mask & rows_of_class(fit, of_class)
    if len(others := rows[~is_audited[rows]]):
        raise InputError(
            f"The model does not give {len(others):,} of the checked rows the class {of_class!r} "
            f"(the first is row {others[0]}). Draw the sample with {option('of_class', of_class)}."
        )
    _check_random(fit, rows, np.flatnonzero(is_audited))


def find_class(fit: Fit, name: Any) -> int | None:
    """Return the position of the class that `of_class` names, or None if it names none."""
    if name is None:
        return None
    spelt = [canonical(known) for known in fit.classes.tolist()]
    if not np.isscalar(name) or canonical(name) not in spelt:
        raise InputError(
            f"{option('of_class', name)} is none of the classes {some(fit.classes.tolist())}."
        )
    return spelt.index(canonical(name))


def rows_of_class(fit: Fit, name: Any) -> Array:
    """Tell which rows the model gives the class `name`. None stands for all classes."""
    code = find_class(fit, name)
    return np.ones(len(fit.reached), bool) if code is None else fit.codes == code


def _check_random(fit: Fit, rows: Array, unlabelled: Array) -> None:
    from scipy.stats import ks_2samp

    others = unlabelled[:: 1 + len(unlabelled) // 100_000]
    traits = {
        "confidence": (fit.confidence[rows], fit.confidence[others]),
        "place in the data": (rows, others),
        "class": (fit.codes[rows], fit.codes[others]),
    }
    for trait, (of_checks, of_others) in traits.items():
        if ks_2samp(of_checks, of_others, method="asymp").pvalue < _ODD_SAMPLE:
            raise InputError(
                f"The checked rows do not look like a random sample: they differ from the others "
                f"in their {trait}. The promise holds only for a random one: check the rows of "
                f"{wording('audit_sample', '`sparse-clgc audit`')}, and skip none. The sample "
                f"of one class gives no counts, and needs {option('of_class')} in the audit too."
            )

"""A guard against scikit-learn's `cross_val_predict`, which would give wrong probabilities.

For probabilities, it numbers the classes before it fits. The marker of an unlabelled row thereby
becomes one more class, and nothing that it passes to a splitter or an estimator shows this. Only
a look at the call stack can tell.
"""

import inspect
from typing import Any

from ..core.runtime.errors import InputError
from .unknown import is_unknown, marker_for


def cross_val_predict_locals() -> dict[str, Any]:
    """Return the variables of a `cross_val_predict` that is among the callers, or else nothing.

    It tells neither a splitter nor an estimator what it is about to do with them.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        is_ours = frame.f_globals.get("__name__", "").startswith("sklearn.model_selection")
        if is_ours and frame.f_code.co_name == "cross_val_predict":
            return dict(frame.f_locals)
    return {}


def refuse_encoded_markers(unlabeled: Any) -> None:
    """Refuse a y in which `cross_val_predict` has turned the marker of unknown into a class."""
    encoder = cross_val_predict_locals().get("le")  # it makes one only for probabilities
    names = getattr(encoder, "classes_", ())
    if any(is_unknown(name, marker_for(unlabeled)) for name in names):
        raise no_probabilities_by_fold()


def no_probabilities_by_fold() -> InputError:
    """Make the error for `cross_val_predict` with probabilities."""
    return InputError(
        "For probabilities, cross_val_predict would take the unlabelled rows for one more class. "
        "Use sparse_clgc.evaluate(model, X, y), whose result has the held-out probabilities."
    )

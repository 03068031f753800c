"""Notice a call from scikit-learn's `cross_val_predict`, which does not know of unlabelled rows."""

import inspect
from typing import Any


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

"""`write_report`: fill the page's template from a fit."""

import os
from collections.abc import Mapping
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.runtime.errors import InputError
from ...inputs.messages import wording
from ...inputs.names import in_row_order
from ...inputs.preparation.frames import is_from
from ...model.fit import Fit
from ...model.results import STATUSES, Acceptance, Result, judge_rows
from ...saving.replacing import replacing
from ..discovery import find_groups
from .figures import count_by_confidence, draw_map, find_confusions, summarize_classes

if TYPE_CHECKING:
    from ...estimators import Classifier

# These keep the page under 5 MB, whatever the data.
_MOST_CLASSES, _MOST_CHARACTERS = 300, 300
_N_GROUPS = 5


def write_report(model: "Classifier", path: str | os.PathLike[str], show: Any = None) -> None:
    """Write one page of HTML that shows the model's result. The page needs no network.

    It has each class's count, the promise of an audit, the spread of confidence, a map of the
    rows, typical and doubtful rows, the classes that are confused, any groups from `discover`,
    and what to do next.

    Parameters
    ----------
    model : fitted estimator
    path : str or path
    show : frame or Series, optional
        Columns to print beside the example rows, such as their text, with a row for each fitted
        row. Anyone who gets the page can read those rows' cells.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_iris
    >>> from sparse_clgc import CLGC
    >>> X, species = load_iris(return_X_y=True, as_frame=True)
    >>> with TemporaryDirectory() as folder:
    ...     write_report(CLGC().fit(X, species[::10]), f"{folder}/page.html", show=X)
    """
    from ...estimators import open_classifier

    settings, fit = open_classifier(model)
    names = fit.problem.graph.names
    result = judge_rows(fit, names.keys if names else None, Acceptance())
    with settings.applied():
        write_page(path, fit, result, _read_shown(fit, show))


def _read_shown(fit: Fit, show: Any) -> Mapping[str, Any]:
    if show is None:
        return {}
    if not (is_from("pandas", show) or is_from("polars", show)):
        raise InputError("show must be a pandas or polars frame, with a row for each fitted row.")
    graph = fit.problem.graph
    frame = in_row_order(show, graph.names, graph.n_rows, "show")
    frame = frame.to_frame() if len(frame.shape) == 1 else frame
    if len(frame) != graph.n_rows:
        raise InputError(f"show has {len(frame):,} rows, and the model has {graph.n_rows:,}.")
    return {str(name): frame[name].to_numpy() for name in frame.columns}


def write_page(
    path: str | os.PathLike[str], fit: Fit, result: Result, shown: Mapping[str, Any]
) -> None:
    """Write the page for a result. `shown` has a cell for each row in each of its columns."""
    import jinja2

    def describe(row: int) -> dict[str, Any]:
        cells = [(name, column[row]) for name, column in shown.items()]
        texts = [(name, str(x)) for name, x in cells if x is not None and str(x) not in ("", "nan")]
        text = " · ".join(x if len(shown) == 1 else f"{name}: {x}" for name, x in texts)
        return {
            "id": _shortened(str(result.ids[row] if result.ids else row), 40),
            "text": _shortened(text, _MOST_CHARACTERS),
            "label": _shortened(str(result.classes[result.guesses[row]]), 80),
            "confidence": float(result.confidence[row]),
        }

    classes, counts = summarize_classes(fit, result), np.bincount(result.statuses, minlength=5)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"number": "{:,}".format, "percent": "{:.0%}".format}
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    text = template.render(
        n_rows=len(result.guesses),
        statuses=dict(zip(STATUSES, counts.tolist())),
        classes=classes[:_MOST_CLASSES],
        n_classes=len(classes),
        audit=fit.promise and fit.promise.figures,
        bins=count_by_confidence(result),
        map=draw_map(fit, result, classes),
        confusions=find_confusions(fit),
        groups=find_groups(fit, _N_GROUPS),
        describe=describe,
        command=lambda name: wording(f"{name}()", f"sparse-clgc {name}"),
    )
    with replacing(path) as draft:
        draft.write_text(text, "utf-8", "replace")


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"

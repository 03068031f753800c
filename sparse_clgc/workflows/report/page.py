"""`write_report`: fill the page's template from a fit."""

import os
from base64 import b64encode
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from importlib.resources import files
from shlex import quote
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.runtime.arrays import Array, spaced
from ...core.runtime.errors import InputError
from ...inputs.messages import wording
from ...inputs.names import in_row_order
from ...inputs.parameters import Settings
from ...inputs.preparation.frames import is_from
from ...model.fit import Fit
from ...model.results import GIVEN, INFERRED, STATUSES, Acceptance, Result, judge_rows
from ...saving.replacing import replacing
from ..discovery import find_groups
from .class_summaries import (
    COLOURS,
    ClassSummary,
    checks_can_rank,
    find_confusions,
    summarize_classes,
)
from .figures import draw_map
from .row_notes import DOUBTFUL_UNDER, describe_row, shortened

if TYPE_CHECKING:
    from ...estimators import Classifier

_MOST_CLASSES, _N_GROUPS, _N_PAIRS, _N_BINS, _N_EXAMPLES = 300, 5, 8, 10, 3


def write_report(
    model: "Classifier", path: str | os.PathLike[str], show: Any = None, *, title: str | None = None
) -> None:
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
    title : str, optional
        The page's title, which should say which data and which question it is about. The default
        gives the number of rows and the classes.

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
    write_page(path, settings, fit, result, _read_shown(fit, show), title or make_title(fit))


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
    # Both kinds of column are read by position. NumPy would turn integers with blanks into floats.
    is_pandas = is_from("pandas", frame)
    return {str(x): frame[x].array if is_pandas else frame[x] for x in frame.columns}


def make_title(fit: Fit, file: str | None = None, column: str | None = None) -> str:
    """Say which data and which question a page is about. `column` is that of the labels."""
    data = f"{len(fit.reached):,} rows"
    if file and file != "-":  # which is standard input
        data += f" of {os.path.basename(os.path.abspath(file))}"
    subject = f"“{shortened(column, 40)}”" if column else "class"
    if len(fit.classes) > 3:
        return f"Labels for {data}: which {subject}, out of {len(fit.classes):,}?"
    *others, last = (shortened(name, 30) for name in fit.classes.tolist())
    return f"Labels for {data}: is the {subject} {', '.join(others)} or {last}?"


def write_page(
    path: str | os.PathLike[str],
    settings: Settings,
    fit: Fit,
    result: Result,
    shown: Mapping[str, Any],
    title: str,
) -> None:
    """Write the page for a result. `shown` has a cell for each row in each of its columns."""
    confusions = find_confusions(fit)
    classes = summarize_classes(fit, result, confusions)
    listed = _choose_listed(fit, classes)
    with settings.applied():
        groups = find_groups(fit, _N_GROUPS)
        row_map = draw_map(fit, result, listed, groups)
    is_guessed = fit.answered & (result.statuses != GIVEN)
    text = _render(
        title=title,
        n_rows=len(result.guesses),
        n_classes=len(fit.classes),
        statuses=dict(zip(STATUSES, np.bincount(result.statuses, minlength=len(STATUSES)))),
        promise=fit.promise,
        # The promise also covers the rows that were checked, to which the command has since
        # given the checks' labels.
        n_promised=_count_promised(fit, judge_rows(fit, None, Acceptance())),
        n_promised_unchecked=_count_promised(fit, result),
        classes=classes,
        listed=listed,
        by_code={summary.code: summary for summary in classes},
        checks_can_rank=checks_can_rank(classes),
        origin_of_shares=_origin_of_shares(settings, fit),
        bins=np.histogram(result.confidence[is_guessed].clip(0, 1), _N_BINS, (0, 1))[0].tolist(),
        left_open=_examples_without_label(result),
        map=row_map,
        has_plain_colours=len(classes) <= len(COLOURS),
        doubtful_under=DOUBTFUL_UNDER,
        confusions=confusions[:_N_PAIRS],
        groups=groups,
        answered=fit.answered,
        describe=partial(describe_row, fit, result, shown),
        by_command=bool(wording(in_python="", by_command="yes")),
    )
    with replacing(path) as draft:
        draft.write_text(text, "utf-8", "replace")


def _choose_listed(fit: Fit, classes: list[ClassSummary]) -> list[ClassSummary]:
    """Choose the largest classes, and any that an audit found or is about."""
    audited = fit.promise.of_class if fit.promise else None
    smaller = [x for x in classes[_MOST_CLASSES:] if x.is_new or x.code == audited]
    return classes[:_MOST_CLASSES] + smaller[:_MOST_CLASSES]


def _count_promised(fit: Fit, result: Result) -> int:
    """Count the model's labels that an audit's promise covers."""
    if fit.promise is None:
        return 0
    is_covered = result.statuses == INFERRED
    if fit.promise.of_class is not None:
        is_covered &= result.guesses == fit.promise.of_class
    return int(is_covered.sum())


def _origin_of_shares(settings: Settings, fit: Fit) -> str:
    """Tell whether the classes' shares were "estimated", "given", or just "assumed" to be equal."""
    if not np.array_equal(fit.resolved.shares, fit.resolved.prior):
        return "estimated"
    # Some decisions make no estimate, and neither did earlier releases.
    is_auto = isinstance(settings.class_prior, str) and settings.class_prior == "auto"
    return "assumed" if is_auto else "given"


def _examples_without_label(result: Result) -> dict[str, Array]:
    """Choose a few rows of each status that leaves the label empty."""
    return {
        STATUSES[status]: spaced(np.flatnonzero(result.statuses == status), _N_EXAMPLES)
        for status in np.unique(result.statuses[result.statuses > INFERRED])
    }


def _render(**content: Any) -> str:
    """Fill the template. It escapes every value, and lets the browser run only our own script."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_template),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= content
    environment.filters |= {
        "number": "{:,}".format,
        "percent": "{:.0%}".format,
        "share": "{:.1%}".format,
        "exact_percent": lambda share: f"{100 * share:g}%",
        "counted": lambda n, one, many=None: f"{n:,} {one if n == 1 else many or one + 's'}",
        "shortened": shortened,
        "quoted": quote,
    }
    script = _read_template("page.js")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    return environment.get_template("page.html").render(script=script, script_hash=script_hash)


def _read_template(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text("utf-8")

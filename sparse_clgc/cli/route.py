"""The one route from the arguments to a fit: read, prepare, fit."""

import hashlib
import sys
from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import chain
from pathlib import Path
from shlex import quote
from typing import Any

import numpy as np
from scipy import sparse

from ..core.options import GraphOptions
from ..core.runtime.arrays import Array, Matrix
from ..core.runtime.errors import InputError, announce, warn
from ..core.runtime.threads import kernel_threads, row_slices
from ..inputs.data_graph import DataGraph, connect_rows
from ..inputs.intake import Features, Schema, check_matrix
from ..inputs.labels import check_length, read_labels
from ..inputs.messages import flag, some
from ..inputs.parameters import METHODS, PARAMETERS, Settings
from ..inputs.preparation.features import list_text_columns, summarize
from ..inputs.spelling import canonical
from ..inputs.unknown import is_unknown
from ..model.fit import Fit
from ..model.problem import checked_labels, for_features, make_problem
from ..model.tasks import TASKS, run_fit
from ..model.weak_labels import WeakLabels, read_weak_labels, with_classes
from ..saving.archive import write_archive
from ..saving.replacing import together
from ..saving.upgrade import checked_content
from .arguments import CLASS_METHODS, MODEL_OPTIONS, TASK_METHODS, Arguments
from .destinations import check_destinations
from .files.class_list import check_listed, read_classes_file
from .files.dataset import Dataset, Request, loosely
from .files.label_cells import as_labels, label_sets, marker_value, real_values
from .files.reading import read_dataset
from .files.workbook import check_workbook_size, is_workbook

_CLASHES = {
    "features": ("columns", "prepare", "text_columns"),
    "edges": ("prepare", "text_columns", "links"),
    "standardize": ("text_columns",),
}
_FOR_CLASSES = (
    "audit", "target_accuracy", "risk", "min_confidence", "max_novelty", "plot", "workers",
    "scheduler", "n_shards", "guess_columns", "report", "of_class",
)  # fmt: skip
NO_LABELS = (
    "There are no labels: pass --label-column NAME, --labels FILE, --guess-column NAME, or "
    "--classes FILE with --text-model. "
    "`sparse-clgc suggest` chooses the first rows to label."
)


@dataclass(frozen=True)
class Job:
    """All that a command has read and checked, ready to be fitted."""

    args: Arguments
    settings: Settings
    data: Dataset
    y: Any
    X: Features
    links: Any  # the input's own W, if X is its nodes' features
    weak: WeakLabels | None
    listed: tuple[str, ...] = ()  # the classes of --classes

    def graph(self) -> DataGraph | None:
        """Return the graph of --graph or --links, or None if the fit is to build its own."""
        return None if self.args.graph is None and self.links is None else self.build_graph()

    def build_graph(self) -> DataGraph:
        matrix = self.X.matrix if self.links is None else check_matrix(self.links)
        return _kept_graph(
            self.settings, self.X.graph_options(self.settings), matrix, self.args.graph
        )

    def all_classes(self, fitted: Array) -> list[str]:
        """List the classes that a person may choose from: those of the fit and of --classes."""
        return sorted({*map(str, fitted.tolist()), *self.listed}, key=str.casefold)

    def fit(self) -> Fit:
        settings, weak = self.settings, self.weak
        task = TASKS[settings.method.task]
        labels = (
            checked_labels(settings, self.y, None, weak) if weak else task.read(settings, self.y)
        )
        return run_fit(settings, lambda: make_problem(settings, self.X, labels, self.graph(), weak))


def select(args: Arguments, record: Any) -> Any:
    """Return the `Request` or `Acceptance` that the arguments ask for."""
    given = {entry.name: getattr(args, entry.name) for entry in fields(record)}
    return record(**{name: value for name, value in given.items() if value is not None})


def check_left_to_infer(args: Arguments, counts: Counter[Any]) -> None:
    """Refuse data in which every row has a label, since a marker often passes for a class.

    `counts` has the number of each label, with None for unknown.
    """
    if None not in counts and not args.save:
        ((name, count),) = counts.most_common(1)
        raise InputError(
            f"Every row has a label, so there is nothing to infer. The commonest is {str(name)!r}, "
            f"with {count:,} rows: if that marks unknown, pass {quote(f'--unlabeled={name}')}. "
            "To keep a model of these labels, pass --save."
        )


def make_settings(args: Arguments) -> Settings:
    """Turn the arguments into `Settings`, and refuse options that clash."""
    for name, others in _CLASHES.items():
        if getattr(args, name) and (other := next((x for x in others if getattr(args, x)), None)):
            clash = flag(other.replace("text_columns", "text_column"))
            raise InputError(f"{flag(name)} and {clash} do not go together. Drop one.")
    task = args.task or "classes"
    given = {x: getattr(args, x) for x in PARAMETERS if getattr(args, x) is not None}
    given["unlabeled"] = "auto" if args.unlabeled is None else marker_value(args.unlabeled)
    given["verbose"] = int(sys.stderr.isatty() if args.verbose is None else args.verbose)
    method = METHODS[TASK_METHODS.get(task) or CLASS_METHODS[args.method]]
    taken = METHODS["GraphRegressor"].parameters if task == "positive" else method.parameters
    foreign = [name for name in MODEL_OPTIONS if name in given and name not in taken]
    if task != "classes":
        check_task_options(args, task, foreign)
    elif foreign:
        raise InputError(f"{method.name} does not take {', '.join(map(flag, foreign))}.")
    settings = replace(Settings.checked(method.name, **given), standardize=args.standardize)
    list_text_columns(for_features(settings, bool(args.classes)))
    return settings


def check_task_options(args: Arguments, task: str, foreign: list[str]) -> None:
    """Refuse the options that mean nothing for the task."""
    given = [name for name in _FOR_CLASSES if getattr(args, name)] + foreign
    given += ["method"] if args.method not in (None, "clgc") else []
    given += ["probabilities"] if args.probabilities and task != "multilabel" else []
    given += ["classes"] if args.classes and task != "multilabel" else []
    given += ["rename"] if args.renames and task == "regression" else []
    given += ["save"] if task == "positive" and args.save else []
    if given:
        raise InputError(f"--task {task} does not take {', '.join(map(flag, given))}.")


def make_job(args: Arguments) -> Job:
    """Check the arguments, and read the data and the labels."""
    check_destinations(
        args, args.input, args.features, *args.labels, args.audit, args.links, args.classes
    )
    settings, request = make_settings(args), select(args, Request)
    listed = read_classes_file(args.classes, args.encoding) if args.classes else {}
    listed = _renamed_classes(listed, request)
    # Only a text model can turn the names of classes into evidence.
    described = listed if args.text_model and args.task != "multilabel" else {}
    with kernel_threads(settings.n_jobs):
        data, guesses = _read_input(args, request)
    if request.rename.unused and not args.audit:
        warn(f"--rename {some(request.rename.unused)} names no class that was read.")
    if data.labels is None and not (guesses or described) and args.command != "suggest":
        raise InputError(NO_LABELS)
    n_rows = data.X.shape[0]
    if is_workbook(args.output) and "probabilities" in args:  # it gets a row for each of these
        check_workbook_size(args.output, n_rows)
    cells = [""] * n_rows if data.labels is None else data.labels
    read = {"regression": partial(real_values, decimal=args.decimal), "multilabel": label_sets}
    y, weak = read.get(args.task, as_labels)(cells, request.marker), None  # type: ignore[operator]
    if listed:
        allowed = dict.fromkeys(data.new_classes, "") | listed
        _check_against_list(y, guesses, allowed, data.ids, request.marker)
    if guesses or described:
        y, weak = _with_hints(y, guesses, described, request.marker, n_rows)
    if args.command == "label" and np.ndim(cells[:1]) == 1 and len(y) == n_rows:
        check_left_to_infer(args, _count_labels(cells, request.marker, args.task))
    if args.task in (None, "classes") and not (args.save or args.label_column or listed):
        _check_no_captions(cells)
    settings = with_prior(settings, y, weak)
    if args.text_model and args.command != "suggest" and args.task != "positive" and not weak:
        TASKS[settings.method.task].read(settings, y)  # before an embedding, which may take long
    if data.kind == "distances":
        settings = replace(settings, metric="precomputed")
    elif data.is_graph or data.links is not None:
        settings = replace(settings, affinity="precomputed")
    if args.text_columns:  # they come last, under the names that the file gives them
        if not data.raw:
            raise InputError(f"--text-column needs a table, and {args.input} is not one.")
        settings = replace(settings, text_columns=[*data.raw][-len(set(args.text_columns)) :])
    table, links = data.table, data.links
    if links is not None and not table.shape[1]:
        table, links = links, None
    with settings.applied():
        is_graph = settings.graph.precomputed and links is None
        labels = _labels_to_screen(settings, y)
        X = Features.prepare(table, for_features(settings, bool(described)), is_graph, labels)
    if data.kind == "h5ad" and data.feature_names and not X.schema.preparation:
        X = replace(X, schema=replace(X.schema, names=np.array(data.feature_names, object)))
    if not is_graph:
        describe_features(X.matrix, X.schema)
    data.raw = {}
    return Job(args, settings, data, y, X, links, weak, tuple(listed))


def _renamed_classes(listed: dict[str, str], request: Request) -> dict[str, str]:
    """Apply --rename to the list of classes. A merged class has the descriptions of its parts."""
    texts: dict[str, list[str]] = {}
    for name, text in zip(request.rename(list(listed)), listed.values()):
        texts.setdefault(name, []).append(text)
    return {name: "; ".join(parts) for name, parts in texts.items()}


def _labels_to_screen(settings: Settings, y: Any) -> Any:
    """Read the labels that no feature may copy. Classes may still be too few for a fit."""
    task = settings.method.task
    return (
        read_labels(y, settings.unlabeled) if task == "classes" else TASKS[task].read(settings, y)
    )


def _read_input(args: Arguments, request: Request) -> tuple[Dataset, dict[str, list[str]]]:
    """Read the data, and the cells of each --guess-column, which is no feature."""
    raters = args.guess_columns or []
    if loosely(args.label_column or "") in map(loosely, raters):
        raise InputError(
            f"{args.label_column!r} cannot hold both the labels and guesses. Drop one."
        )
    if raters:
        aside = [] if args.input.endswith(".h5ad") else raters
        request = replace(
            request, show=[*(args.show or ()), *raters], exclude=[*(args.exclude or ()), *aside]
        )
    # A sheet that is written now must have the ids by which it is joined later.
    need_ids = args.run.startswith("sheets:") or bool(args.audit)
    data = read_dataset(args.input, request, args.labels, need_ids)
    if args.run.startswith("sheets:") and makes_a_sheet(args):
        _check_ids_for_a_sheet(data)
    describe(data)

    def find(names: list[str]) -> dict[str, list[str]]:
        wanted = set(map(loosely, names))
        return {name: x for name, x in data.shown.items() if loosely(name) in wanted}

    guesses = {name: request.rename(cells) for name, cells in find(raters).items()}
    return replace(data, shown=find(args.show or [])), guesses


def _check_against_list(
    y: Any,
    guesses: dict[str, list[str]],
    listed: dict[str, str],
    ids: list[Any] | None,
    marker: str,
) -> None:
    if isinstance(y, list):  # several labels a row
        pairs = [(row, label) for row, labels in enumerate(y) for label in labels or ()]
        rows = [ids[row] if ids else row for row, _ in pairs]
        check_listed([label for _, label in pairs], listed, rows, "label")
    elif y.ndim == 1:
        labels = [None if is_unknown(x, marker_value(marker)) else x for x in y.tolist()]
        check_listed(labels, listed, ids, "label")
    for cells in guesses.values():
        check_listed(as_labels(cells, marker).tolist(), listed, ids, "guess")


def _check_no_captions(cells: Any) -> None:
    """Refuse labels that all differ and cover most rows, which leaves no class a second member."""
    counts = Counter(cells if isinstance(cells, list) else ())
    del counts[""]
    if counts.total() == len(counts) > max(4, len(cells) / 2):
        raise InputError(
            f"Every label differs ({some(counts, 3)}), as captions or ids do. Name the column of "
            "classes with --label-column."
        )


def _with_hints(
    y: Any, guesses: dict[str, list[str]], described: dict[str, str], marker: str, n_rows: int
) -> tuple[Array, WeakLabels | None]:
    """Read the labels, guesses and descriptions at once, so that all spell a class alike."""
    check_length(len(y), n_rows)
    given = [
        "" if is_unknown(x, marker_value(marker)) else str(int(x) if isinstance(x, float) else x)
        for x in y.tolist()
    ]
    values = as_labels([*given, *chain(*guesses.values()), *described], marker)
    y, raters, names = np.split(values, [n_rows, n_rows * (1 + len(guesses))])
    prototypes = dict(zip(names, described.values())) or None
    weak = read_weak_labels(raters.reshape(-1, n_rows).T, prototypes, n_rows, None, len(guesses))
    return y, weak and replace(weak, raters=list(guesses) or None)


def _count_labels(cells: Any, marker: str, task: str) -> Counter[Any]:
    counts = Counter(cells.tolist() if isinstance(cells, np.ndarray) else cells)

    def is_open(cell: Any) -> bool:
        if task == "multilabel":
            return not isinstance(label_sets([cell], marker)[0], set)
        return cell == "[]" or is_unknown(
            cell, marker if isinstance(cell, str) else marker_value(marker)
        )

    return Counter([None]) if any(map(is_open, counts)) else counts


def makes_a_sheet(args: Arguments) -> bool:
    """Tell whether a list of rows gets an empty column `label`, for a person to fill in."""
    return bool(args.show) or args.command in ("audit", "discover") or is_workbook(args.output)


def _check_ids_for_a_sheet(data: Dataset) -> None:
    counts = Counter(map(canonical, data.ids or ()))
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(
            f"These ids repeat, so a sheet could not be read back: {some(twice)}. Name another "
            "column with --id-column, or pass --count-from 0 in every round."
        )


def describe(data: Dataset) -> None:
    """Tell the user what was noticed while the data was read."""
    for note in data.notes:
        announce(note)
    if data.ids and (repeats := len(data.ids) - len(set(data.ids))):
        warn(f"{repeats:,} ids repeat an earlier one. The output keeps the input's row order.")


def describe_features(X: Any, schema: Schema) -> None:
    """Tell the user which features are used, and how they were prepared."""
    for sentence in summarize(schema.treatments) if schema.preparation else ():
        announce(sentence)
    listed = "" if schema.preparation or schema.names is None else f": {some(schema.names)}"
    announce(f"{X.shape[0]:,} rows, {X.shape[1]:,} features{listed}")


def with_prior(settings: Settings, y: Any, weak: WeakLabels | None = None) -> Settings:
    """Resolve a --class-prior that names classes, now that the labels show them."""
    if settings.class_prior in ("auto", "uniform", "labels"):
        return settings
    classes = with_classes(read_labels(y, settings.unlabeled), weak).classes
    return replace(settings, class_prior=parse_prior(settings.class_prior, classes))


def parse_prior(text: str, classes: Array) -> Any:
    """Read shares such as cat=0.7,dog=0.3 or 0.7,0.3."""
    by_name = {str(name): name for name in classes.tolist()}
    items = [item.rpartition("=") for item in text.split(",")]
    try:
        shares = [float(share) for _, _, share in items]
    except ValueError:
        raise InputError(
            f"--class-prior must be auto, uniform, labels, 0.7,0.3 or cat=0.7,dog=0.3; "
            f"got {text!r}."
        ) from None
    if "=" not in text:
        return shares
    return {by_name.get(name.strip(), name): share for (name, _, _), share in zip(items, shares)}


def _kept_graph(settings: Settings, options: GraphOptions, X: Any, path: str | None) -> DataGraph:
    """Load the graph of --graph FILE, or build and save it if the data has changed."""
    if path is None:
        return _built(settings, options, X)
    source = {"data": _digest(X), **vars(options), "random_state": settings.random_state}
    if Path(path).exists():
        with checked_content(path) as content:
            kind, before = content["kind"], content.get("source") or {}
            kept = DataGraph.from_content(content["graph"]) if before == source else None
        if kind != "Graph":
            raise InputError(f"--graph {path} holds a model. Name a file of its own for the graph.")
        if kept:
            announce(f"the graph is from {path}")
            return kept
        if not before:
            raise InputError(
                f"--graph {path} was not written by --graph, so it does not say what data it is "
                "of. Name another file."
            )
        changed = "data has" if before["data"] != source["data"] else "graph's options have"
        announce(f"the {changed} changed since {path} was written, so the graph is built again")
    graph = _built(settings, options, X)
    with together():  # by itself, so that it is kept if the fit then fails
        write_archive(path, {"kind": "Graph", "graph": graph.content(), "source": source})
    return graph


def _built(settings: Settings, options: GraphOptions, X: Matrix) -> DataGraph:
    with settings.applied():
        return connect_rows(X, options, settings.draw_seed())


def _digest(X: Any) -> str:
    digest = hashlib.sha256(repr((X.shape, X.dtype.str)).encode())
    for part in (X.indptr, X.indices, X.data) if sparse.issparse(X) else (X,):
        for rows in row_slices(len(part), part[:1].size, 1 << 20):
            digest.update(np.ascontiguousarray(part[rows]).data)
    return digest.hexdigest()

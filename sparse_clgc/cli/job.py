"""From the arguments to data and settings, with the checks that come before the work."""

import sys
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from shlex import quote
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..fitting.fit import Fit
from ..fitting.problem import Inputs, checked_labels, pose_bare
from ..fitting.results import Delivery
from ..fitting.settings import METHODS, Settings
from ..graph.features import check_matrix, column_scaling, standardized
from ..graph.graph import Graph
from ..graph.mistakes import ScaleWarning, widest_column
from ..io.dataset import Dataset, Request
from ..io.label_cells import as_labels, label_sets, marker_value
from ..io.reading import read_dataset
from ..io.writing import check_table_format
from ..labels import read_labels
from ..runtime.errors import InputError
from ..runtime.files import check_outputs
from ..runtime.messages import announce, require, some, warn
from ..system import Array
from ..unknown import is_unknown
from .arguments import MODEL_OPTIONS, flag
from .filled import check_unfilled
from .graph_file import graph_for
from .preparing import check_sources, prepare
from .spelling import in_command_spelling

Rows = TypeVar("Rows", bound=Inputs)

# A column this many times as wide as the typical one decides the distances by itself.
_SCALE_RATIO = 25
NO_LABELS = (
    "There are no labels: pass --label-column NAME or --labels FILE. "
    "`sparse-clgc suggest` chooses the first rows to label."
)


@dataclass(frozen=True)
class Job:
    settings: Settings
    data: Dataset
    y: Any
    scaling: tuple[Array, Array] | None
    graph_file: str | None
    preparation: Any = None

    @property
    def X(self) -> Any:
        return self.data.X if self.data.features is None else self.data.features

    def graph(self) -> Graph | None:
        """That of --graph, or the input's own beside its features."""
        if self.graph_file is None and self.data.features is None:
            return None
        return graph_for(self.settings, self.data.X, self.graph_file)

    def fit(self) -> Fit:
        labels = checked_labels(self.settings, self.y)
        return Fit.run(
            self.settings, lambda: pose_bare(self.settings, self.X, labels, self.graph())
        )

    def described(self, inputs: Rows) -> Rows:
        """With what `predict` needs to treat a new file alike."""
        columns = replace(inputs.columns, scaling=self.scaling, preparation=self.preparation)
        if inputs.index and self.data.feature_names:
            columns = replace(columns, names=np.array(self.data.feature_names, object))
        return replace(inputs, columns=columns)


def request_of(args: Namespace) -> Request:
    return Request(**{f.name: getattr(args, f.name) for f in fields(Request) if f.name in args})


def marker_of(args: Namespace) -> str:
    return request_of(args).marker


def delivery_of(args: Namespace) -> Delivery:
    return Delivery(**{f.name: getattr(args, f.name) for f in fields(Delivery) if f.name in args})


def check_files(args: Namespace, options: tuple[str, ...], *inputs: str | None) -> None:
    """The files that these options name must cost no input, and nobody's work."""
    outputs = [name for option in options if (name := getattr(args, option, None)) and name != "-"]
    check_outputs(outputs, list(filter(None, [*inputs, getattr(args, "text_model", None)])))
    for name in outputs:
        check_unfilled(name, getattr(args, "label_column", None))
    if is_for_spreadsheets(args.json or ""):
        raise InputError(f"--json {args.json}: a spreadsheet would open this. End it with .json.")


def is_for_spreadsheets(name: str) -> bool:
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    return suffix in (".csv", ".tsv", ".tab", ".xls", ".xlsx", ".ods")


def check_left_to_infer(args: Namespace, counts: Counter[Any]) -> None:
    """`counts` are of the labels, with None for unknown. A marker often passes for a class."""
    if None not in counts and not args.save:
        ((name, count),) = counts.most_common(1)
        raise InputError(
            f"Every row has a label, so there is nothing to infer. The commonest is {str(name)!r}, "
            f"with {count:,} rows: if that marks unknown, pass {quote(f'--unlabeled={name}')}. "
            "To keep a model of these labels, pass --save."
        )


def check_destinations(args: Namespace, *inputs: str | None) -> None:
    check_files(args, ("output", "save", "plot", "json", "graph"), *inputs)
    if sys.stdout is None and (args.json == "-" or not getattr(args, "output", None)):
        raise InputError("Standard output is closed. Pass -o FILE, and a FILE for --json.")
    if getattr(args, "plot", None):
        canvas = require("matplotlib.backend_bases", "plot").FigureCanvasBase
        if Path(args.plot).suffix[1:].lower() not in canvas.get_supported_filetypes():
            raise InputError(f"--plot {args.plot}: end the name with .png, .svg or .pdf.")
    if getattr(args, "output", None) and "probabilities" in args:
        if not (args.output.lower().endswith(".h5ad") and args.input.lower().endswith(".h5ad")):
            check_table_format(args.output)
    elif args.json == "-" and "probabilities" in args:
        raise InputError(
            "The labels and the JSON cannot share standard output: pass -o, or --json FILE."
        )


def settings_from(args: Namespace) -> Settings:
    method = next(method for name, method in METHODS.items() if name.lower() == args.method)
    given = {name: value for name in MODEL_OPTIONS if (value := getattr(args, name)) is not None}
    if foreign := sorted(set(given) - set(method.parameters)):
        flags = ", ".join(map(flag, foreign))
        raise InputError(f"{method.name} does not take {flags}.")
    verbose = int(sys.stderr.isatty() if args.verbose is None else args.verbose)
    return Settings.of(method, **given, unlabeled=marker_value(marker_of(args)), verbose=verbose)


def make_job(
    args: Namespace, needs_labels: bool = True, read_cells: Callable[[Any, str], Any] = as_labels
) -> Job:
    check_destinations(args, args.input, args.features, *args.labels, getattr(args, "audit", None))
    settings = settings_from(args)
    check_sources(args)
    # A sheet that is written now must have the ids by which it is joined later.
    need_ids = args.run.startswith("sheets:") or bool(getattr(args, "audit", None))
    data = read_dataset(args.input, request_of(args), args.labels, need_ids)
    if getattr(args, "show", None) or args.run == "sheets:audit":
        _check_ids_for_a_sheet(data)
    describe(data)
    if data.labels is None and needs_labels:
        raise InputError(NO_LABELS)
    y = read_cells([""] * data.X.shape[0] if data.labels is None else data.labels, marker_of(args))
    if args.run == "label:label" and np.ndim(data.labels[:1]) == 1 and len(y) == data.X.shape[0]:
        check_left_to_infer(args, _count_labels(data.labels, marker_of(args), args.task))
    settings = with_prior(settings, y)
    preparation = None
    if args.prepare or args.text_column:
        if needs_labels and read_cells is as_labels and getattr(args, "task", "") != "positive":
            checked_labels(settings, y)  # before an embedding, which may take long
        preparation = prepare(args, data, bool(settings.verbose))
        settings = replace(settings, metric=args.metric or preparation.metric or settings.metric)
        describe_features(data.X.shape, None)
    if data.kind == "distances":
        settings = replace(settings, metric="precomputed")
    elif data.is_graph:
        settings = replace(settings, affinity="precomputed")
    precomputed = settings.graph.precomputed
    scaling = None
    if args.standardize:
        if precomputed:
            raise InputError("--standardize needs features, and the input is a graph.")
        data.X = check_matrix(data.X)
        scaling = column_scaling(data.X)
        data.X = standardized(data.X, *scaling)
    elif not precomputed and not preparation and not sparse.issparse(data.X):
        with np.errstate(all="ignore"):
            spread = np.std(data.X[:: max(1, len(data.X) // 2000)], axis=0, dtype=np.float64)
        warn_of_scales(spread, data.feature_names)
    return Job(settings, data, y, scaling, getattr(args, "graph", None), preparation)


def _count_labels(cells: Any, marker: str, task: str) -> Counter[Any]:
    counts = Counter(cells.tolist() if isinstance(cells, np.ndarray) else cells)

    def is_open(cell: Any) -> bool:
        if task == "multilabel":
            return not isinstance(label_sets([cell], marker)[0], set)
        return cell == "[]" or is_unknown(
            cell, marker if isinstance(cell, str) else marker_value(marker)
        )

    return Counter([None]) if any(map(is_open, counts)) else counts


def _check_ids_for_a_sheet(data: Dataset) -> None:
    counts = Counter(str(name).strip() for name in data.ids or ())
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(
            f"These ids repeat, so a sheet could not be read back: {some(twice)}. Name another "
            "column with --id-column, or pass --count-from 0 in every round."
        )


def describe(data: Dataset) -> None:
    for note in data.notes:
        announce(in_command_spelling(note))
    if not data.is_graph and not data.raw:
        describe_features(data.X.shape, data.feature_names)
    if data.ids and (repeats := len(data.ids) - len(set(data.ids))):
        warn(f"{repeats:,} ids repeat an earlier one. The output keeps the input's row order.")


def describe_features(shape: tuple[int, int], names: list[str] | None) -> None:
    listed = f": {some(names)}" if names else ""
    announce(f"{shape[0]:,} rows, {shape[1]:,} features{listed}")


def with_prior(settings: Settings, y: Any) -> Settings:
    """--class-prior may name classes, which only the labels show."""
    if settings.class_prior in ("uniform", "labels"):
        return settings
    classes = read_labels(y, settings.unlabeled).classes
    return replace(settings, class_prior=parse_prior(settings.class_prior, classes))


def parse_prior(text: str, classes: Array) -> Any:
    by_name = {str(name): name for name in classes.tolist()}
    items = [item.rpartition("=") for item in text.split(",")]
    try:
        shares = [float(share) for _, _, share in items]
    except ValueError:
        raise InputError(
            f"--class-prior must be uniform, labels, 0.7,0.3 or cat=0.7,dog=0.3; got {text!r}."
        ) from None
    if "=" not in text:
        return shares
    return {by_name.get(name.strip(), name): share for (name, _, _), share in zip(items, shares)}


def warn_of_scales(spread: Array, names: list[str] | None) -> None:
    widest, ratio = widest_column(spread)
    if ratio > _SCALE_RATIO:
        name = names[widest] if names else widest
        warn(
            f"The columns are on very different scales: {name!r} varies {ratio:,.0f} "
            "times as much as the typical one, and will decide the distances alone. "
            "Pass --standardize, or leave it out with --exclude."
        )
        warnings.simplefilter("ignore", ScaleWarning)

"""Whether a run may write its files: they must cost no input, and no label that a person typed."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..io.dataset import Request, loosely
from ..io.opening import open_source
from ..io.writing import check_table_format
from ..runtime.files import check_outputs, is_stream
from ..runtime.messages import InputError, require
from .arguments import Arguments

_TABLES = ("text", "parquet", "jsonl", "xlsx")
# What we write in full: results, and the lists of `suggest` and `review` without --show.
_RESULT = {"id", "label", "labels", "value", "relevance", "confidence", "status", "novelty"}
_SUGGESTIONS = {"id", "guess", "confidence"}
_SUSPECTS = {"id", "label", "proposed", "doubt"}


def check_files(args: Arguments, options: tuple[str, ...], *inputs: str | None) -> None:
    """The files that these options name must cost no input, and nobody's work."""
    outputs = [name for option in options if (name := getattr(args, option)) and name != "-"]
    check_outputs(outputs, list(filter(None, [*inputs, args.text_model])))
    for name in outputs:
        check_unfilled(name, args.label_column)
    if is_for_spreadsheets(args.json or ""):
        raise InputError(f"--json {args.json}: a spreadsheet would open this. End it with .json.")


def is_for_spreadsheets(name: str) -> bool:
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    return suffix in (".csv", ".tsv", ".tab", ".xls", ".xlsx", ".ods")


def check_destinations(args: Arguments, *inputs: str | None) -> None:
    check_files(args, ("output", "save", "plot", "json", "graph"), *inputs)
    if sys.stdout is None and (args.json == "-" or not args.output):
        raise InputError("Standard output is closed. Pass -o FILE, and a FILE for --json.")
    if args.plot:
        canvas = require("matplotlib.backend_bases", "plot").FigureCanvasBase
        if Path(args.plot).suffix[1:].lower() not in canvas.get_supported_filetypes():
            raise InputError(f"--plot {args.plot}: end the name with .png, .svg or .pdf.")
    if args.output and "probabilities" in args:
        if args.task not in (None, "classes") or not (
            args.output.lower().endswith(".h5ad") and args.input.lower().endswith(".h5ad")
        ):
            check_table_format(args.output)
    elif args.json == "-" and "probabilities" in args:
        raise InputError(
            "The labels and the JSON cannot share standard output: pass -o, or --json FILE."
        )


def check_unfilled(name: str, label_column: str | None) -> None:
    if is_stream(name) or not Path(name).is_file():
        return
    with ExitStack() as stack:
        try:
            source = stack.enter_context(open_source(name))
            if source.kind not in _TABLES:
                return
            from ..io.roles import open_table

            table = open_table(source, Request(label_column, "id"), of_labels=True)
        except InputError:
            return  # no table, and so no sheet
        try:
            is_filled = _is_filled(table, label_column)
        except InputError as error:
            raise InputError(
                f"{name} may have labels filled in, and cannot be read to tell ({error}) Choose "
                "another name, or delete it."
            ) from None
    if is_filled:
        raise InputError(
            f"{name} has labels filled in, which would be lost. Choose another name, and pass "
            "this file to --labels to use them; or delete it."
        )


def _is_filled(table: Any, label_column: str | None) -> bool:
    from ..io.label_files import LABEL_NAMES
    from ..io.numbers import as_text
    from ..io.table import Grid
    from ..preparation.notation import parse

    if isinstance(table, Grid):
        table.take_header()
    names = list(map(loosely, table.names))

    def read(*wanted: str) -> list[list[str]]:
        columns: list[list[str]] = [[] for _ in wanted]
        for _, batch in table.batches([names.index(name) for name in wanted]):
            for cells, column in zip(columns, batch):
                cells.extend(map(str.strip, as_text(column)))
        return columns

    def has_more(ours: set[str]) -> bool:
        """Whether someone has added a column, and typed into it."""
        added = [
            name
            for place, name in enumerate(names)
            if name not in ours and place not in table.index_columns
            if not table.names[place].startswith("p_")
        ]
        return bool(added) and any(map(any, read(*added)))

    def as_number(cell: str) -> float:
        return parse(cell.replace(",", "."), ".")

    answer = next((x for x in ("label", "labels", "value", "relevance") if x in names), None)
    if answer and {"id", "status"} <= set(names) and {"guess", "proposed"}.isdisjoint(names):
        cells, statuses, *rest = read(answer, "status", *{"confidence"} & set(names))
        # We give a given label the confidence 1, unless the labels were class shares.
        given = {x for column in rest for x, s in zip(column, statuses) if s == "given"}
        sure = {as_number(cell) == 1 for cell in given}
        typed = any(x and s not in ("given", "inferred") for x, s in zip(cells, statuses))
        return typed or len(sure) == 2 or has_more(_RESULT)
    if set(names) >= _SUSPECTS and "given" not in names:
        rows = zip(*read("label", "proposed", "doubt"))
        return any(a == b and as_number(doubt) > 0.5 for a, b, doubt in rows) or has_more(_SUSPECTS)
    if set(names) >= _SUGGESTIONS and "label" not in names:
        return has_more(_SUGGESTIONS)
    if {"recall", "precision"} <= set(names):  # the report of `evaluate`
        return False
    wanted = ["label", *map(loosely, filter(None, [label_column])), *LABEL_NAMES]
    label = next((name for name in wanted if name in names), None)
    return label is not None and any(read(label)[0])

"""Whether a run may write its files: they must cost no input, and no label that a person typed."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..core.runtime.errors import InputError
from ..inputs.messages import require
from ..saving.replacing import check_outputs, is_stream
from .arguments import Arguments
from .files.dataset import Request, loosely
from .files.opening import open_source
from .files.writing import check_table_format

_TABLES = ("text", "parquet", "jsonl", "xlsx")


def check_files(args: Arguments, options: tuple[str, ...], *inputs: str | None) -> None:
    """Refuse to write the files of these options over an input, or over anybody's work."""
    outputs = [name for option in options if (name := getattr(args, option)) and name != "-"]
    check_outputs(outputs, list(filter(None, [*inputs, args.text_model])))
    for name in outputs:
        check_unfilled(name, args.label_column, args.show or ())
    if is_for_spreadsheets(args.json or ""):
        raise InputError(f"--json {args.json}: a spreadsheet would open this. End it with .json.")


def is_for_spreadsheets(name: str) -> bool:
    """Tell whether people would open a file of this name in a spreadsheet."""
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    return suffix in (".csv", ".tsv", ".tab", ".xls", ".xlsx", ".ods")


def check_destinations(args: Arguments, *inputs: str | None) -> None:
    """Check all of a run's outputs before any work is done."""
    check_files(args, ("output", "save", "plot", "json", "graph", "report"), *inputs)
    if args.report and not args.report.lower().endswith((".html", ".htm")):
        raise InputError(f"--report {args.report}: end the name with .html.")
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
        else:
            from ..inputs.representations import check_labels_kept

            cure = "Rename that column, or write a table such as out.csv."
            check_labels_kept(loosely(args.label_column or ""), "clgc", cure)
    elif args.json == "-" and "probabilities" in args:
        raise InputError(
            "The labels and the JSON cannot share standard output: pass -o, or --json FILE."
        )


def check_unfilled(name: str, label_column: str | None, shown: Sequence[str] = ()) -> None:
    """Refuse to replace a table that holds a person's work. The `shown` columns are the data's."""
    if is_stream(name) or not Path(name).is_file():
        return
    with ExitStack() as stack:
        try:
            source = stack.enter_context(open_source(name))
            if source.kind not in _TABLES:
                return
            from .files.formats import open_table

            table = open_table(source, Request(label_column, "id"), of_labels=True)
        except InputError:
            return  # no table, and so no sheet
        try:
            is_filled = _is_filled(table, label_column, shown)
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


def _is_filled(table: Any, label_column: str | None, shown: Sequence[str]) -> bool:
    """Tell whether a person has typed into the table."""
    from .files.numbers import as_text
    from .files.own_tables import holds_work, shown_name
    from .files.table import Grid

    if isinstance(table, Grid):
        table.take_header()
    places = {
        loosely(name): place
        for place, name in enumerate(table.names)
        if place not in table.index_columns and not name.startswith("p_")
    }

    if "status" in places:  # in a result, the columns that this run shows too are nobody's notes
        for name in shown:
            places.pop(loosely(shown_name(name)), None)

    def read(name: str) -> list[str]:
        batches = table.batches([places[name]])
        return [cell.strip() for _, (column,) in batches for cell in as_text(column)]

    return holds_work(list(places), read, loosely(label_column or ""))

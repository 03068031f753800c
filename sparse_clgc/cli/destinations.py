"""Whether a run may write its files: they must cost no input, and no label that a person typed."""

import sys
from pathlib import Path

from ..core.runtime.errors import InputError
from ..inputs.messages import require
from ..saving.replacing import check_outputs
from .arguments import Arguments
from .files.checksums import check_unedited
from .files.dataset import loosely
from .files.writing import check_table_format


def check_files(args: Arguments, options: tuple[str, ...], *inputs: str | None) -> None:
    """Refuse to write the files of these options over an input, or over anybody's work."""
    outputs = [name for option in options if (name := getattr(args, option)) and name != "-"]
    check_outputs(outputs, list(filter(None, [*inputs, args.text_model])))
    for name in outputs:
        check_unedited(name)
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

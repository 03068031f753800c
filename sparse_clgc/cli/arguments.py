"""The commands and their options."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .. import __version__
from ..core.options import CHANCE, COUNT, SHARE, Rule
from ..core.runtime.errors import InputError
from ..inputs.messages import flag
from ..inputs.parameters import COLUMN_NAMES, METHODS, PARAMETERS
from .help_pages import add_help_options

# `--task`, and the method that serves it. Classes have `--method`.
TASK_METHODS = {"regression": "GraphRegressor", "multilabel": "MultiLabelCLGC", "positive": "LGC"}
CLASS_METHODS = {name.lower(): name for name, method in METHODS.items() if method.task == "classes"}
# The parameters that other groups of options have, in another form.
_ELSEWHERE = ("prepare", "text_columns", "text_model", "unlabeled", "verbose", "n_shards")
MODEL_OPTIONS = [name for name in PARAMETERS if name not in _ELSEWHERE]


def _checked(rule: Rule) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        with suppress(ValueError):
            if rule.allows(value := rule.parse(text)):
                return value
        raise argparse.ArgumentTypeError(f"expected {rule.wanted}, and got {text!r}")

    return parse


_count, _share, _chance = map(_checked, (COUNT, SHARE, CHANCE))
_names: dict[str, Any] = {"type": _checked(COLUMN_NAMES), "action": "extend", "metavar": "A,B"}
_yes_or_no: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
_delimiter = _checked(
    Rule(
        "one character, or tab",
        lambda value: len(value) == 1 and value not in '"\r\n',
        lambda text: "\t" if text in ("tab", "\\t") else text,
    )
)


class Arguments(argparse.Namespace):
    """An option that the command does not have is None."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return None


def parse_arguments(argv: Sequence[str] | None) -> Arguments:
    """Parse a command line, or the process's own if `argv` is None."""
    parser = make_parser()
    try:
        words = [x for word in (sys.argv[1:] if argv is None else argv) for x in _expand(word)]
    except (InputError, OSError) as error:
        parser.error(str(error))
    return Arguments(**vars(parser.parse_args(words)))


def _expand(word: str) -> list[str]:
    """Replace a word such as @options.txt by the options in that file, if there is such a file."""
    if not word.startswith("@") or not os.path.exists(word[1:]) or os.path.isdir(word[1:]):
        return [word]
    from .files.opening import open_source

    with open_source(word[1:]) as source, source.text(source.encoding()) as stream:
        lines = [line.strip() for line in stream]
    words = []
    for line in (line for line in lines if line and not line.startswith("#")):
        name, *value = line.split(maxsplit=1)
        is_pair = value and name.startswith("-") and "=" not in name
        # After "=", argparse also takes a value that starts with a dash.
        words.append(f"{name}={value[0]}" if is_pair else line)
    return words


def make_parser() -> argparse.ArgumentParser:
    """Make the parser of all commands."""
    parser = argparse.ArgumentParser(
        prog="sparse-clgc",
        description="Turn a few labels into labels for millions of rows.",
        epilog="@FILE reads options from a file, one on each line. "
        "Exit status: 0 on success, 2 for bad input, 1 otherwise.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        sub = commands.add_parser(
            name, help=summary, description=description, allow_abbrev=False, add_help=False
        )
        add_help_options(sub, name)
        sub.set_defaults(run=run, command=name)
        return sub

    def fitting(name: str, run: str, summary: str, output: str) -> argparse.ArgumentParser:
        sub = command(name, run, summary)
        _add_input(sub, with_labels=True)
        _add_output(sub, output)
        sub.add_argument("--plot", metavar="FILE", help="draw the result: .png, .svg or .pdf")
        if name != "evaluate":
            sub.add_argument("--save", metavar="FILE", help="keep the model, as .npz, for predict")
        if name in ("evaluate", "tune", "review"):
            sub.add_argument(
                "--group-column", metavar="NAME", help="keeps near-duplicates in one fold"
            )
        if name in ("suggest", "audit", "review", "discover"):
            sub.add_argument("--show", **_names, help="make a sheet to fill in, with these columns")
        if name == "label":
            sub.add_argument("--show", **_names, help="write these columns beside the labels")
            sub.add_argument("--report", metavar="FILE", help="write a page about them, as .html")
        if name == "explain":
            sub.add_argument("--show", **_names, help="print these columns of each row")
        if name != "tune":
            sub.add_argument(
                "--graph", metavar="FILE", help="keep the graph, as .npz, for later runs"
            )
        if name in ("evaluate", "tune"):
            sub.add_argument("--folds", type=_count, metavar="N", help="of the held-out labels")
        _add_model_options(sub)
        return sub

    table = ".csv, .tsv, .csv.gz, .xlsx or .parquet"
    command(
        "demo", "bench:run_demo", "label 1,797 handwritten digits from 50, and print the accuracy"
    )
    outputs = f"{table}; an .h5ad copy; or, on a cluster, a folder"
    label = fitting("label", "commands:run_label", "label every row of a file", outputs)
    _add_label_output(label)
    label.add_argument(
        "--task",
        choices=("classes", *TASK_METHODS),
        default="classes",
        help="the labels are classes (default), numbers, sets such as a|b, or examples to rank by",
    )
    _add_audit_options(label)
    _add_cluster_options(label)
    predict = command("predict", "commands:run_predict", "label new rows with a saved model")
    predict.add_argument("model", help="a file that --save wrote")
    _add_input(predict, with_labels=False)
    _add_output(predict, f"{table}; or an .h5ad copy")
    _add_label_output(predict)
    predict.add_argument("--show", **_names, help="write these columns beside the labels")
    fitting(
        "evaluate",
        "commands:run_evaluate",
        "estimate the accuracy from the given labels",
        "the report, as text",
    )
    _add_label_output(
        fitting(
            "tune",
            "commands:run_tune",
            "choose k, the power, mu and eta",
            f"the tuned labels: {table}",
        )
    )
    review = fitting("review", "sheets:run_review", "list the given labels that look wrong", table)
    either = review.add_mutually_exclusive_group().add_argument
    either("-n", "--count", type=_count, help="rows to list (default: as many as seem wrong)")
    either("--sample", type=_count, metavar="N", help="list random labels, to check them")
    suggest = fitting(
        "suggest", "sheets:run_suggest", "list the rows to label first, or next", table
    )
    suggest.add_argument("-n", "--count", type=_count, default=10, help="rows to list (10)")
    suggest.add_argument("--seek", metavar="CLASS", help="list the rows likeliest to be of it")
    discover = fitting(
        "discover", "sheets:run_discover", "find groups of rows that may be a new class", table
    )
    discover.add_argument("-n", "--count", type=_count, default=5, help="groups to list (5)")
    explain = fitting("explain", "sheets:run_explain", "say why some rows got their labels", "text")
    explain.add_argument("--rows", **_names, required=True, help="their ids")
    explain.add_argument("-n", "--count", type=_count, default=5, help="labelled rows for each (5)")
    audit = fitting("audit", "sheets:run_audit", "list random rows for a person to check", table)
    audit.add_argument("-n", "--count", type=_count, default=400, help="rows to list (400)")
    audit.add_argument("--of-class", metavar="CLASS", help="list only rows that get this class")
    _add_bench_options(
        command("bench", "bench:run_bench", "measure time and memory as the rows grow")
    )
    command("warmup", "bench:run_warmup", "compile ahead of time, for images and CI")
    return parser


def _add_input(parser: argparse.ArgumentParser, with_labels: bool) -> None:
    parser.add_argument(
        "input",
        help="CSV, TSV, xlsx, Parquet (or a folder of it), JSON Lines, .npy, .npz, .mtx, svmlight "
        "or .h5ad; - is standard input",
    )
    add = parser.add_argument_group("input").add_argument
    add(
        "--id-column",
        metavar="NAME",
        help="the column of ids (default: a column called id, else the row number)",
    )
    add("--count-from", type=int, choices=(0, 1), help="ids are row numbers, from 0 or from 1")
    add(
        "--features",
        metavar="FILE",
        help="embeddings for the input's rows, in place of its columns",
    )
    if with_labels:
        add(
            "--label-column",
            metavar="NAME",
            help="the column of labels, in the input or in --labels",
        )
        add(
            "--labels",
            action="append",
            default=[],
            metavar="FILE",
            help="a file of ids and labels, such as a filled-in sheet; repeat it for several files",
        )
        add("--labels-header", **_yes_or_no, help="whether the first row of --labels is names")
        add(
            "--unlabeled",
            metavar="TEXT",
            help="marks unknown, as an empty cell does (-1; none in a regression)",
        )
        add("--edges", action="store_true", help="the input is a graph: source, target[, weight]")
        add("--links", metavar="FILE", help="edges among the rows: source, target[, weight]")
        add(
            "--guess-column",
            **_names,
            dest="guess_columns",
            help="untrusted labels; repeat it for several raters",
        )
        add(
            "--classes",
            metavar="FILE",
            help="a file of all classes, each on a line as `name` or `name: description`",
        )
        add("--columns", **_names, help="the features (default: all others)")
        add(
            "--standardize",
            "--standardise",
            action="store_true",
            help="give each feature mean 0 and variance 1",
        )
        add("--prepare", **_yes_or_no, help=_explain("prepare"))
        add("--text-column", **_names, dest="text_columns", help=_explain("text_columns"))
        add("--text-model", metavar="NAME_OR_FOLDER", help=_explain("text_model"))
    add("--use-rep", metavar="KEY", help=".h5ad: X, a key of obsm, obsp or layers; .npz: an array")
    add(
        "--rename",
        action="append",
        dest="renames",
        metavar="OLD=NEW",
        help="rename a class wherever it is read; repeat it, with one NEW to merge classes",
    )
    add("--exclude", **_names, help="columns that are not features")
    add("--header", **_yes_or_no, help="whether the first row is names")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="(default: detected)")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (default: detected)")
    add("--encoding", help="(default: UTF-8, UTF-16 or Windows-1252, detected)")
    add("--sheet", metavar="NAME", help="of any workbook that has it (default: the first visible)")


def _add_output(parser: argparse.ArgumentParser, formats: str) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help=f"where to write: {formats}")
    parser.add_argument(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write a report, to standard output if no FILE",
    )


def _add_label_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    parser.add_argument(
        "--min-confidence", type=_share, default=0.0, metavar="P",
        help="below this a row is uncertain, and its label is left empty (0)",
    )  # fmt: skip
    parser.add_argument(
        "--max-novelty",
        type=_share,
        metavar="P",
        help="above this a row is novel, and its label is left empty; try 0.9",
    )


def _add_audit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a promise of accuracy").add_argument
    add("--audit", metavar="FILE", help="the sheet of `audit`, filled in")
    add("--target-accuracy", type=_chance, metavar="A", help="of the rows that get a label (0.95)")
    add("--of-class", metavar="CLASS", help="promise the precision of this class alone")
    add("--risk", type=_chance, metavar="P", help="that the promise is false (0.05)")


def _add_cluster_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("on a Dask cluster, with folders of Parquet files in and out")
    add = group.add_mutually_exclusive_group().add_argument
    add("--scheduler", metavar="ADDRESS", help="of a running cluster, on a trusted network")
    add("--workers", type=_count, metavar="N", help="start this many on this machine")
    group.add_argument("--n-shards", type=_count, metavar="N", help=_explain("n_shards"))


def _add_bench_options(parser: argparse.ArgumentParser) -> None:
    def several(description: str, convert: Callable[[str], Any], allowed: Any) -> Any:
        wanted = f"{description}, with commas between them"
        return _checked(
            Rule(wanted, lambda x: all(map(allowed, x)), lambda x: [*map(convert, x.split(","))])
        )

    sizes = several("sizes from 100 to 1e9", float, lambda size: 100 <= size <= 1e9)
    solvers = several("solvers", str, PARAMETERS["solver"].metadata["rule"].allows)
    powers = several("powers from 1 to 5", int, lambda power: 1 <= power <= 5)
    add = parser.add_argument
    add("--sizes", type=sizes, default="1000,6000,12000,200000,500000", help="rows (%(default)s)")
    add("--solvers", "--solver", type=solvers, default="amg,dense", help="(%(default)s)")
    add("--powers", "--power", type=powers, default="1", help="(%(default)s)")
    add("--data", default="mixture", help="mixture (default), moons, or a file to take rows from")
    add("--labels", metavar="FILE", help="the file's true classes, as for `label`")
    add("--label-column", metavar="NAME", help="the file's true classes, as for `label`")
    add("--labels-per-class", type=_count, default=5, metavar="N", help="(5)")
    add("--json", nargs="?", const="-", metavar="FILE", help="write the measurements")
    add("--plot", metavar="FILE", help="draw time and memory against rows")


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model (defaults in brackets)").add_argument
    add("--method", type=str.lower, choices=CLASS_METHODS, default="clgc", help="(clgc)")
    for name in MODEL_OPTIONS:
        rule = PARAMETERS[name].metadata["rule"]
        shown = "{" + ",".join(rule.choices) + "}" if rule.choices else "VALUE"
        add(flag(name), type=_checked(rule), metavar=shown, help=_explain(name))
    add("--verbose", type=int, nargs="?", const=1, metavar="N", help="progress (on a terminal)")


def _explain(name: str) -> str:
    entry = PARAMETERS[name]
    return entry.metadata["meaning"] + (
        f" ({entry.default})" if entry.default not in (None, ()) else ""
    )

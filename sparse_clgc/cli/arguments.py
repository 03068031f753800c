"""The commands and their options."""

import argparse
import csv
from collections.abc import Callable
from typing import Any

from .. import __version__
from ..runtime.parameters import CHOICES

METHODS = ("clgc", "lgc", "gfhf", "rmgt", "rmgthor", "laprls", "lapsvm")


def flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")


def _kind(description: str, convert: Callable[[str], Any], allowed: Any = None) -> Any:
    def parse(text: str) -> Any:
        try:
            value = convert(text)
        except ValueError:
            value = None
        if value is None or (allowed and not allowed(value)):
            raise argparse.ArgumentTypeError(f"expected {description}, and got {text!r}")
        return value

    return parse


_auto_or_number = _kind("auto or a number", lambda text: text if text == "auto" else float(text))
_count = _kind("a whole number of at least 1", int, lambda value: value >= 1)
_share = _kind("a number from 0 to 1", float, lambda value: 0 <= value <= 1)
_chance = _kind("a number between 0 and 1", float, lambda value: 0 < value < 1)
_names = _kind("names with commas between them", lambda text: next(csv.reader([text]), None))
_delimiter = _kind(
    "one character, or tab",
    lambda text: "\t" if text in ("tab", "\\t") else text,
    lambda value: len(value) == 1 and value not in '"\r\n',
)

# The estimators' parameters. One that is not given keeps the estimator's own default.
MODEL_OPTIONS: dict[str, tuple[Any, str]] = {
    "n_neighbors": (int, "neighbours of each row (10)"),
    "metric": (str, "euclidean (default), cosine, another of pynndescent's, or precomputed"),
    "affinity": (str, "edge weights (local); precomputed means that the input is W"),
    "neighbors": (str, "exact, blocks or approximate (auto)"),
    "laplacian": (str, "(normalized)"),
    "eta": (_auto_or_number, "at least 1: the nearer to 1, the farther labels reach (auto)"),
    "power": (int, "of the Laplacian, 1 to 5 (1)"),
    "mu": (float, "how closely labelled rows keep their label (0.1)"),
    "mu_unlabeled": (float, "how closely other rows are held to zero (0)"),
    "class_prior": (str, "uniform (default), labels, shares as 0.7,0.3, or cat=0.7,dog=0.3"),
    "decision": (str, "from scores to classes; argmax is the paper's rule (auto)"),
    "feature_weight": (
        _auto_or_number,
        "how far a model of the features counts, from 0 to 1 (auto)",
    ),
    "gamma_a": (float, "laprls and lapsvm: the kernel norm's weight (1e-4)"),
    "gamma_i": (float, "laprls and lapsvm: the graph's weight (1)"),
    "n_components": (int, "laprls and lapsvm: the kernel's rank (2000)"),
    "solver": (str, "(auto)"),
    "tol": (float, "the solver's tolerance (1e-6)"),
    "max_iter": (int, "the solver's limit on iterations (2000)"),
    "n_jobs": (int, "threads (-1: all cores)"),
    "random_state": (int, "seed (0)"),
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sparse-clgc",
        description="Turn a few labels into labels for millions of rows.",
        epilog="Exit status: 0 on success, 2 for bad input, 1 otherwise.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        sub.set_defaults(run=run)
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
        if name in ("suggest", "audit", "review"):
            sub.add_argument(
                "--show",
                type=_names,
                action="extend",
                metavar="A,B",
                help="make a sheet to fill in, with these columns and an empty label",
            )
        if name != "tune":
            sub.add_argument(
                "--graph", metavar="FILE", help="keep the graph, as .npz, for later runs"
            )
        if name in ("evaluate", "tune"):
            sub.add_argument("--folds", type=_count, metavar="N", help="of the held-out labels")
        _add_model_options(sub)
        return sub

    table = ".csv, .tsv, .csv.gz or .parquet"
    command("demo", "demo:demo", "label 1,797 handwritten digits from 50, and print the accuracy")
    outputs = f"{table}; an .h5ad copy; or, on a cluster, a folder"
    label = fitting("label", "label:label", "label every row of a file", outputs)
    _add_label_output(label)
    label.add_argument(
        "--task",
        choices=("classes", "regression", "multilabel", "positive"),
        default="classes",
        help="the labels are classes (default), numbers, sets such as a|b, or examples to rank by",
    )
    _add_audit_options(label)
    _add_cluster_options(label)
    predict = command("predict", "label:predict", "label new rows with a saved model")
    predict.add_argument("model", help="a file that --save wrote")
    _add_input(predict, with_labels=False)
    _add_output(predict, f"{table}; or an .h5ad copy")
    _add_label_output(predict)
    fitting(
        "evaluate",
        "workflows:evaluate",
        "estimate the accuracy from the given labels",
        "the report, as text",
    )
    _add_label_output(
        fitting(
            "tune",
            "workflows:tune",
            "choose k, the power, mu and eta",
            f"the tuned labels: {table}",
        )
    )
    review = fitting("review", "sheets:review", "list the given labels that look wrong", table)
    review.add_argument(
        "-n", "--count", type=_count, help="rows to list (default: all that are disputed)"
    )
    suggest = fitting("suggest", "sheets:suggest", "list the rows to label first, or next", table)
    suggest.add_argument("-n", "--count", type=_count, default=10, help="rows to list (10)")
    audit = fitting("audit", "sheets:audit", "list random rows for a person to check", table)
    audit.add_argument("-n", "--count", type=_count, default=400, help="rows to list (400)")
    _add_bench_options(command("bench", "bench:bench", "measure time and memory as the rows grow"))
    command("warmup", "demo:warmup", "compile ahead of time, for images and CI")
    return parser


def _add_input(parser: argparse.ArgumentParser, with_labels: bool) -> None:
    parser.add_argument(
        "input",
        help="CSV, TSV, xlsx, Parquet (or a folder of it), JSON Lines, .npy, .npz, .mtx, svmlight "
        "or .h5ad; - is standard input",
    )
    add = parser.add_argument_group("input").add_argument
    add("--id-column", metavar="NAME", help="(default: a column called id, else the row number)")
    add("--count-from", type=int, choices=(0, 1), help="ids are row numbers, from 0 or from 1")
    add(
        "--features",
        metavar="FILE",
        help="embeddings for the input's rows, in place of its columns",
    )
    if with_labels:
        add("--label-column", metavar="NAME", help="in the input, or in the --labels file")
        add(
            "--labels",
            action="append",
            default=[],
            metavar="FILE",
            help="ids and labels, or one label a row as text or .npy; repeat it for several files",
        )
        add(
            "--labels-header",
            action=argparse.BooleanOptionalAction,
            help="whether the first row of --labels is names",
        )
        add(
            "--unlabeled",
            metavar="TEXT",
            help="marks unknown, as an empty cell does (-1; none in a regression)",
        )
        add("--edges", action="store_true", help="the input is a graph: source, target[, weight]")
        add(
            "--columns",
            type=_names,
            action="extend",
            metavar="A,B",
            help="the features (default: all others)",
        )
        add(
            "--standardize",
            "--standardise",
            action="store_true",
            help="give each feature mean 0 and variance 1",
        )
        add(
            "--prepare",
            action="store_true",
            help="encode categories, fill blanks, standardise, and leave out identifiers",
        )
        add(
            "--text-column",
            type=_names,
            action="extend",
            metavar="NAME",
            help="label by the words of this column, as TF-IDF",
        )
        add(
            "--text-model",
            metavar="NAME_OR_FOLDER",
            help="embed --text-column with this sentence-transformers model",
        )
        add("--use-rep", metavar="KEY", help=".h5ad: X, or a key of obsm or obsp; .npz: an array")
    add(
        "--exclude",
        type=_names,
        action="extend",
        metavar="A,B",
        help="columns that are not features",
    )
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="(default: detected)")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , (default: detected)")
    add("--encoding", help="(default: UTF-8, UTF-16 or Windows-1252, detected)")
    add("--sheet", metavar="NAME", help="xlsx (default: the first)")


def _add_output(parser: argparse.ArgumentParser, formats: str) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help=formats)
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
    add("--risk", type=_chance, metavar="P", help="that the promise is false (0.05)")


def _add_cluster_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("on a Dask cluster, with folders of Parquet files in and out")
    add = group.add_mutually_exclusive_group().add_argument
    add("--scheduler", metavar="ADDRESS", help="of a running cluster, on a trusted network")
    add("--workers", type=_count, metavar="N", help="start this many on this machine")
    group.add_argument("--n-shards", type=_count, metavar="N", help="(default: by the workers)")


def _add_bench_options(parser: argparse.ArgumentParser) -> None:
    def several(description: str, convert: Callable[[str], Any], allowed: Any) -> Any:
        return _kind(
            f"{description}, with commas between them",
            lambda text: [convert(item) for item in text.split(",")],
            lambda values: all(map(allowed, values)),
        )

    sizes = several("sizes from 100 to 1e9", float, lambda size: 100 <= size <= 1e9)
    solvers = several("solvers", str, CHOICES["solver"].__contains__)
    powers = several("powers from 1 to 5", int, lambda power: 1 <= power <= 5)
    add = parser.add_argument
    add("--sizes", type=sizes, default="1000,10000,100000", help="rows (%(default)s)")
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
    add("--method", type=str.lower, choices=METHODS, default="clgc", help="(clgc)")
    for name, (kind, summary) in MODEL_OPTIONS.items():
        choices = CHOICES.get(name)
        shown = None if choices else {int: "N", float: "X"}.get(kind, "VALUE")
        add(flag(name), type=kind, choices=choices, metavar=shown, help=summary)
    add("--verbose", type=int, nargs="?", const=1, metavar="N", help="progress (on a terminal)")

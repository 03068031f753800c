"""The commands and their options."""

import argparse
from typing import Any

from .. import __version__
from ..runtime.parameters import CHOICES


def _eta(text: str) -> float | str:
    return text if text == "auto" else float(text)


_eta.__name__ = "eta"  # argparse names the type in its message

# The estimators' parameters. One that is not given keeps the estimator's own default.
MODEL_OPTIONS: dict[str, tuple[Any, str]] = {
    "n_neighbors": (int, "neighbours of each row (10)"),
    "metric": (str, "euclidean (default), cosine, another of pynndescent's, or precomputed"),
    "affinity": (str, "edge weights (local); precomputed means that the input is W"),
    "neighbors": (str, "kind of search (auto)"),
    "laplacian": (str, "(normalized)"),
    "eta": (_eta, "at least 1: the nearer to 1, the farther labels reach (auto)"),
    "mu": (float, "how closely labelled rows keep their label (0.1)"),
    "mu_unlabeled": (float, "how closely other rows are held to zero (0)"),
    "class_prior": (str, "uniform (default), labels, shares as 0.7,0.3, or cat=0.7,dog=0.3"),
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

    command("demo", "demo:demo", "label 1,797 handwritten digits from 50, and print the accuracy")
    label = command("label", "label:label", "label every row of a file")
    label.add_argument("input", help="a .npy file of features")
    label.add_argument("--labels", required=True, help="a .npy file of classes, -1 where unknown")
    label.add_argument("-o", "--output", help="a CSV file (default: standard output)")
    _add_model_options(label)
    command("warmup", "demo:warmup", "compile ahead of time, for images and CI")
    return parser


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model (defaults in brackets)")
    for name, (kind, summary) in MODEL_OPTIONS.items():
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, type=kind, choices=CHOICES.get(name), help=summary)

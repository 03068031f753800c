"""The `label` command."""

import csv
import sys
from argparse import Namespace
from contextlib import ExitStack

import numpy as np

from ..estimators.propagation import CLGC
from ..runtime.files import replacing
from .arguments import MODEL_OPTIONS


def label(args: Namespace) -> None:
    settings = {name: value for name in MODEL_OPTIONS if (value := getattr(args, name)) is not None}
    if "," in settings.get("class_prior", ""):
        settings["class_prior"] = [float(share) for share in settings["class_prior"].split(",")]
    X, y = np.load(args.input, mmap_mode="r"), np.load(args.labels)
    model = CLGC(verbose=sys.stderr.isatty(), **settings).fit(X, y)
    status = np.where(model.reached_, "inferred", "unreached")
    status[model._labels.rows] = "given"
    names = np.where(model.reached_, model.transduction_.astype(str), "")
    with ExitStack() as stack:
        out = sys.stdout
        if args.output:
            out = stack.enter_context(stack.enter_context(replacing(args.output)).open("w"))
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(["id", "label", "confidence", "status"])
        writer.writerows(zip(range(len(y)), names, model.confidence_.round(4), status))

"""`label` on a Dask cluster."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..decision.table import totals
from ..distributed.cluster import Cluster, local_client
from ..distributed.estimator import DaskCLGC, answers_of, check_supported
from ..distributed.folders import check_output_folder, replacing_folder
from ..distributed.parts import read_parts
from ..runtime.errors import InputError
from ..runtime.messages import announce, require
from .filled import check_unfilled
from .job import (
    NO_LABELS,
    check_files,
    check_left_to_infer,
    delivery_of,
    describe_features,
    marker_of,
    request_of,
    settings_from,
    warn_of_scales,
    with_prior,
)
from .output import finish, summary_of
from .spelling import in_command_spelling


def label_on_cluster(args: Namespace) -> None:
    _check_arguments(args)
    settings = settings_from(args)
    check_supported(settings)
    with _connected(args):
        parts = read_parts(Cluster(), args.input, request_of(args), args.labels)
        for note in parts.notes:
            announce(in_command_spelling(note))
        names = parts.feature_names
        describe_features((parts.bounds[-1], len(names)), names)
        if not args.standardize:
            warn_of_scales(parts.spread, names)
        y, counts = parts.labels(marker_of(args))
        check_left_to_infer(args, counts)
        classes = [name for name in counts if name is not None]
        model = DaskCLGC(
            **with_prior(settings, classes).parameters, n_shards=args.n_shards or "auto"
        )
        model.fit(parts.features(args.standardize), y)
        with replacing_folder(args.output) as draft:
            written = parts.write(draft, answers_of(model), model.classes_, delivery_of(args))
    summary = summary_of(model.classes_, *totals(written))
    finish(args, summary | {"undecided": model.report_["undecided"]}, report=model.report_)


def _check_arguments(args: Namespace) -> None:
    refused = {
        "--save": args.save,
        "--plot": args.plot,
        "--graph": args.graph,
        "--audit": args.audit or args.target_accuracy or args.risk,
        "--edges": args.edges,
        "--prepare": args.prepare,
        "--text-column": args.text_column or args.text_model,
        "--features": args.features,
        "--count-from 1": args.count_from,
        f"--method {args.method}": args.method != "clgc",
        "--affinity precomputed": args.affinity == "precomputed",
    }
    if flags := [flag for flag, given in refused.items() if given]:
        raise InputError(f"{', '.join(flags)}: not supported with --workers or --scheduler.")
    if (
        Path(args.input).suffix.lower() not in (".parquet", ".parq", ".pq", "")
        and Path(args.input).is_file()
    ):
        raise InputError(
            f"{args.input} has no .parquet files. On a cluster, the input is a folder of them: "
            "convert it, or leave out --workers and --scheduler."
        )
    if not args.output:
        raise InputError(
            "On a cluster, the labels go to a folder of Parquet files: pass -o FOLDER."
        )
    if not (args.label_column or args.labels):
        raise InputError(NO_LABELS)
    check_output_folder(args.output, args.input, args.labels)
    for part in Path(args.output).glob("*"):
        check_unfilled(str(part), args.label_column)
    check_files(args, ("json",), args.input, *args.labels, args.output)


@contextmanager
def _connected(args: Namespace) -> Iterator[None]:
    try:
        client = (
            local_client(args.workers)
            if args.workers
            else require("distributed", "dask").Client(args.scheduler, timeout=10)
        )
    except OSError as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {args.scheduler or 'this machine'} ({error}). Start "
            "one with `dask scheduler`, or pass --workers N."
        ) from None
    with client:
        yield

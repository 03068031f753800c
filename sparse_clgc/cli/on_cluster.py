"""`label` on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.runtime.arrays import totals
from ..core.runtime.errors import InputError, announce
from ..distributed.estimator import DaskCLGC, check_supported, get_answers
from ..distributed.rounds import Cluster, local_client
from ..inputs.messages import require
from ..model.results import Acceptance, summarize_counts
from .arguments import Arguments
from .destinations import check_files
from .files.checksums import check_unedited
from .files.dataset import Request
from .files.parquet_folder import check_output_folder, read_parts, replacing_folder
from .output import finish
from .route import (
    NO_LABELS,
    check_left_to_infer,
    describe_features,
    make_settings,
    select,
    with_prior,
)


def label_on_cluster(args: Arguments) -> None:
    """Run `label` on a cluster, from a folder of Parquet files to another."""
    _check_arguments(args)
    settings, request = make_settings(args), select(args, Request)
    check_supported(settings)
    with _connected(args):
        parts = read_parts(Cluster(), args.input, request, args.labels)
        for note in parts.notes:
            announce(note)
        X, schema = parts.features(settings)
        describe_features(X, schema)
        y, counts = parts.labels(request.marker)
        check_left_to_infer(args, counts)
        settings = with_prior(settings, [name for name in counts if name is not None])
        parameters = settings.parameters | {"prepare": False, "n_shards": settings.n_shards}
        model = DaskCLGC(**parameters).fit(X, y)
        with replacing_folder(args.output) as draft:
            written = parts.write(
                draft, get_answers(model), model.classes_, select(args, Acceptance)
            )
    report = model.report_ | {"preparation": schema.treatments}
    finish(args, summarize_counts(model.classes_, *totals(written)), report, report=report)


def _check_arguments(args: Arguments) -> None:
    refused = {
        "--save": args.save,
        "--plot": args.plot,
        "--graph": args.graph,
        "--audit": args.audit or args.target_accuracy or args.risk,
        "--edges": args.edges,
        "--links": args.links,
        "--guess-column": args.guess_columns,
        "--classes": args.classes,
        "--text-column": args.text_columns or args.text_model,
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
    check_unedited(args.output)
    check_files(args, ("json",), args.input, *args.labels, args.output)


@contextmanager
def _connected(args: Arguments) -> Iterator[None]:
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

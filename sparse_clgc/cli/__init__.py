"""The `sparse-clgc` command. Nothing heavy is imported until the arguments are parsed."""

import gc
import io
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from ..core.runtime.errors import InputError, announce
from ..inputs.messages import command_wording
from ..saving.replacing import together
from .arguments import parse_arguments
from .files.checksums import guard

_BAD_PATHS = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0 on success, 2 for bad input and 1 for any other failure."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # before --help, which a code page cannot print
        sys.stdout.reconfigure(encoding="utf-8")
    args = parse_arguments(argv)
    args.started = time.perf_counter()
    from .files.renaming import Renaming  # which imports NumPy, as --help must not

    if args.output == "-":
        args.output = None
    if args.task == "regression" and args.unlabeled is None:
        args.unlabeled = ""
    module, _, function = args.run.partition(":")
    try:
        with _plain_warnings(), _terminate_as_interrupt(), _as_program(argv is None):
            with command_wording(), together(guard):
                args.rename = Renaming(args.renames or (), are_sets=args.task == "multilabel")
                getattr(import_module(f".{module}", __name__), function)(args)
            if sys.stdout:
                sys.stdout.flush()
    except (InputError, ImportError) as error:
        return _fail(str(error), 2)
    except BrokenPipeError:  # as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        return _fail(cause, 2 if isinstance(error, _BAD_PATHS) else 1)
    except MemoryError:
        return _fail("out of memory. Use fewer rows, features or classes, or a larger machine.", 1)
    except KeyboardInterrupt:
        return _fail("interrupted.", 1)
    return 0


def _fail(message: str, status: int) -> int:
    announce(f"error: {message}")
    return status


@contextmanager
def _as_program(is_whole_process: bool) -> Iterator[None]:
    """Spare a short run a second of collections over the libraries' objects, and of idle BLAS."""
    if not is_whole_process:
        yield
        return
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # spin for 2¹⁸ cycles, and not 2²⁸
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.freeze()


@contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: announce(f"warning: {message}")
        yield


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """Make a scheduler's SIGTERM, or a hang-up, clean up as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    previous = {number: signal.signal(number, signal.default_int_handler) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

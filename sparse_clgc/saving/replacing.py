"""Write files whole or not at all, and never over an input."""

import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from ..core.runtime.errors import InputError

Drafts = dict[Path, Path]  # each with the file whose place it takes
_waiting: ContextVar[Drafts | None] = ContextVar("waiting", default=None)


@contextmanager
def together(prepare: Callable[[Drafts], None] = lambda drafts: None) -> Iterator[None]:
    """Make the files that are written inside take their places at the end: all of them, or none.

    `prepare` sees the finished drafts first, and may write more.
    """
    drafts: Drafts = {}
    token = _waiting.set(drafts)
    try:
        yield
    except BrokenPipeError:  # as in `| head`, which wants no more but undoes nothing
        prepare(drafts)
        _put_in_place(drafts)
        raise
    else:
        prepare(drafts)
        _put_in_place(drafts)
    finally:
        _waiting.reset(token)
        for draft in drafts:
            draft.unlink(missing_ok=True)


def _put_in_place(drafts: Drafts) -> None:
    """Replace every target by its draft. If one cannot be replaced, restore all the others.

    Windows refuses to replace a file that a program such as Excel holds open.
    """
    backups = {draft: draft.with_name(f"{draft.name}.old") for draft in drafts}
    with ExitStack() as undo:
        for draft, target in drafts.items():
            try:
                # Nothing can fail after the last file, so that one needs no way back.
                if draft != next(reversed(drafts)):
                    _prepare_undo(target, backups[draft], undo)
                draft.replace(target)
            except OSError as error:
                cause = f"{error.strerror}, so no file was replaced. Close it if it is open"
                raise OSError(error.errno, cause, os.fspath(target)) from error
        undo.pop_all()
    for backup in backups.values():
        backup.unlink(missing_ok=True)


def _prepare_undo(target: Path, backup: Path, undo: ExitStack) -> None:
    """Move the old file aside, and tell `undo` how to bring it back."""
    if target.exists():
        target.replace(backup)
        undo.callback(backup.replace, target)
    else:
        undo.callback(target.unlink, missing_ok=True)


def find_descriptor(path: str | os.PathLike[str]) -> int | None:
    """Return the file descriptor that a name such as /dev/stdout stands for, or None."""
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", os.fspath(path))
    return int(found[1]) if found else {"/dev/stdout": 1, "/dev/stderr": 2}.get(os.fspath(path))


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Tell whether a path is a pipe or a device, which cannot be replaced."""
    is_special = Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir()
    return is_special or find_descriptor(path) is not None


def check_outputs(outputs: list[str], inputs: list[str]) -> None:
    """Refuse, before any work, what could not be written or would destroy something."""
    for place, name in enumerate(outputs):
        path = Path(name)
        for other in (*inputs, *outputs[:place]):
            if _same_file(path, other) and not path.is_char_device():
                role = "an input" if other in inputs else "another output"
                raise InputError(f"{name} is also {role}. Choose another name.")
        if is_stream(name):
            continue
        check_outside(name, inputs)
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"{name} cannot be written: it is a folder, or its folder is missing.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{name} cannot be written: permission denied.")
        try:  # the draft goes beside it
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(f"{name} cannot be written in its folder: {error.strerror}.") from None


def check_outside(name: str, inputs: list[str]) -> None:
    """Refuse an output within a folder that is read, be it there by a link."""
    path = Path(name).resolve()
    places = {_identity(place) for place in (path, *path.parents) if place.exists()}
    for top in inputs:
        seen = set()
        for folder, folders, files in os.walk(top, followlinks=True):
            if _identity(Path(folder)) in seen:
                folders.clear()  # a link in a circle
            held = [Path(folder, file) for file in ("", *files)]
            seen |= {_identity(file) for file in held if file.exists()}
        if places & seen:
            raise InputError(f"{name} is within the input {top}. Choose a name outside it.")


def _identity(path: Path) -> tuple[int, int]:
    return (found := path.stat()).st_dev, found.st_ino


def _same_file(path: Path, other: str) -> bool:
    if other == "-":
        try:
            return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
        except (OSError, ValueError):
            return False
    both_exist = path.exists() and Path(other).exists()
    return path.samefile(other) if both_exist else path.resolve() == Path(other).resolve()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` on success, and else is removed."""
    drafts, descriptor = _waiting.get(), find_descriptor(path)
    if descriptor is not None:
        # To open it by name would empty the file that the shell appends to.
        with tempfile.TemporaryDirectory() as folder:
            yield (draft := Path(folder) / "draft")
            sys.stdout.flush()
            with draft.open("rb") as written, open(descriptor, "wb", closefd=False) as stream:
                shutil.copyfileobj(written, stream)
    elif is_stream(path):
        yield Path(path)  # a pipe or a device cannot be replaced
    elif drafts is None:
        with together(), replacing(path) as draft:
            yield draft
    else:
        target = Path(path).resolve()
        draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
        drafts[draft] = target
        with _named_as(path, draft):
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)


@contextmanager
def _named_as(path: str | os.PathLike[str], draft: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename in (None, str(draft)) and error.errno:
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise

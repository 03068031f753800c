"""Write files whole or not at all."""

import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

Drafts = dict[Path, Path]  # each with the file whose place it takes
_waiting: ContextVar[Drafts | None] = ContextVar("waiting", default=None)


@contextmanager
def together() -> Iterator[None]:
    """The files that are written inside take their places at the end: all, or none."""
    drafts: Drafts = {}
    token = _waiting.set(drafts)
    try:
        yield
    except BrokenPipeError:  # as in `| head`, which wants no more but undoes nothing
        _put_in_place(drafts)
        raise
    else:
        _put_in_place(drafts)
    finally:
        _waiting.reset(token)
        for draft in drafts:
            draft.unlink(missing_ok=True)


def _put_in_place(drafts: Drafts) -> None:
    try:
        for draft, target in drafts.items():
            draft.replace(target)
    except KeyboardInterrupt:  # too late to go back
        _put_in_place({draft: target for draft, target in drafts.items() if draft.exists()})


def descriptor_of(path: str | os.PathLike[str]) -> int | None:
    """That of a name such as /dev/stdout."""
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", os.fspath(path))
    return int(found[1]) if found else {"/dev/stdout": 1, "/dev/stderr": 2}.get(os.fspath(path))


def is_stream(path: str | os.PathLike[str]) -> bool:
    is_special = Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir()
    return is_special or descriptor_of(path) is not None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` on success, and else is removed."""
    drafts, descriptor = _waiting.get(), descriptor_of(path)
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

"""A folder of labels in Parquet files, written whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..runtime.errors import InputError
from ..runtime.files import check_outside

_OUR_PART = re.compile(r"labels-\d+\.parquet")
_SINGLE_FILES = (".csv", ".tsv", ".gz", ".h5ad", ".xlsx", ".npy", ".npz", ".json")


def part_name(number: int, n_parts: int) -> str:
    return f"labels-{number:0{max(5, len(str(n_parts)))}}.parquet"


def check_output_folder(name: str, source: str, label_files: list[str]) -> None:
    """Refuse, before any work, what could not be written or would destroy something."""
    folder = Path(name).resolve()
    if folder.is_relative_to(Path(source).resolve()) or Path(source).resolve().parent == folder:
        raise InputError(f"{name} would mix the labels with the input. Choose another folder.")
    if folder.suffix.lower() in _SINGLE_FILES or (folder.exists() and not folder.is_dir()):
        raise InputError(f"-o {name}: on a cluster, the output is a folder of Parquet files.")
    if folder.exists() and not all(_OUR_PART.fullmatch(path.name) for path in folder.iterdir()):
        raise InputError(f"{name} holds other files than earlier labels. Choose another folder.")
    inputs = [source, *label_files]
    for path in (folder, *folder.glob("*")):
        check_outside(str(path), inputs)
        if path.exists() and any(Path(x).exists() and path.samefile(x) for x in inputs):
            raise InputError(f"{name} holds {path.name}, which is an input. Choose another folder.")
    if not os.access(folder.parent, os.W_OK):
        raise InputError(f"{name} cannot be written: its parent folder is missing or read-only.")


@contextmanager
def replacing_folder(name: str) -> Iterator[Path]:
    """Yield a folder to fill. It takes the place of `name` on success, and else is removed."""
    target = Path(name).resolve()
    draft, old = (target.with_name(f".{secrets.token_hex(6)}") for _ in range(2))
    draft.mkdir()
    try:
        yield draft
        for leftover in draft.glob(".*"):  # of a worker that died as it wrote
            leftover.unlink()
        if target.exists():
            target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        if draft.exists():
            draft.rename(old)  # workers that are still running can no longer find it
        shutil.rmtree(old, ignore_errors=True)

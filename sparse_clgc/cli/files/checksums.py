"""Keep a checksum beside each table that we write, so that no run destroys a person's edits."""

import hashlib
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from ...core.runtime.errors import InputError, announce
from ...saving.replacing import Drafts, is_stream, replacing
from .opening import open_source

# Nobody types labels into a model, a report or a picture, so these are simply replaced.
_UNGUARDED = {".npz", ".json", ".html", ".htm", ".png", ".svg", ".pdf", ".guesses"}
_LONGEST_NAME = 230  # bytes, which leaves a hidden file's name within the usual limit of 255


def hidden_beside(path: Path, suffix: str) -> Path:
    """Name the hidden file that holds a fact about the file at `path`."""
    name = path.name.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")
    return path.with_name(f".{name}{suffix}")


def check_unedited(name: str) -> None:
    """Refuse to replace a file or folder that has changed since we wrote it."""
    path = Path(name).resolve()
    if is_stream(name) or not _has_content(path):
        return
    if _recorded_checksum(path) not in (None, _checksum(path)):
        use = (
            "set clgc_status to given in the cells that you corrected, and pass this file as the "
            "input, with --label-column clgc"
            if path.suffix.lower() == ".h5ad"
            else "pass this file to `sparse-clgc label` with --labels"
        )
        raise InputError(
            f"{name} was edited after it was written. If it has labels filled in, they would be "
            f"lost. Choose another name, or delete it. To use the edits, {use}."
        )


def guard(drafts: Drafts) -> None:
    """Add to a run's drafts their checksums, and a copy of what they would otherwise destroy.

    This looks at the old files again, because a person may have saved one during the fit.
    """
    for draft, target in list(drafts.items()):
        is_guarded = target.suffix.lower() not in _UNGUARDED
        if (is_guarded or _is_table(target)) and (spare := find_spare_name(target)):
            with replacing(spare) as copy:
                shutil.copy(target, copy)
        if is_guarded:
            record_checksum(target, draft)


def _is_table(path: Path) -> bool:
    """Tell whether a file holds a table whatever its name says, as JSON Lines in .json do."""
    with suppress(InputError, FileNotFoundError), open_source(str(path)) as source:
        return source.kind in ("jsonl", "parquet", "xlsx", "h5ad")
    return False


def find_spare_name(path: Path) -> Path | None:
    """Choose and announce a numbered name for an old file, unless it is as we wrote it."""
    if not _has_content(path) or _recorded_checksum(path) == _checksum(path):
        return None
    suffix = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
    names = (path.with_name(f"{path.name.removesuffix(suffix)}.{n}{suffix}") for n in count(1))
    spare = next(name for name in names if not (name.exists() or name.is_symlink()))
    announce(f"the earlier {path.name} may hold somebody's work, so it is kept as {spare.name}")
    return spare


def record_checksum(target: Path, content: Path) -> None:
    """Write beside `target` the checksum of the file or folder `content`."""
    with replacing(hidden_beside(target, ".checksum")) as draft:
        draft.write_text(_checksum(content) + "\n")


def _recorded_checksum(path: Path) -> str | None:
    record = hidden_beside(path, ".checksum")
    return record.read_text(errors="replace").strip() if record.is_file() else None


def _has_content(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size > 0


def _checksum(path: Path) -> str:
    if path.is_dir():
        parts = [(part.name, _checksum(part)) for part in sorted(path.iterdir())]
        return hashlib.sha256(repr(parts).encode()).hexdigest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()

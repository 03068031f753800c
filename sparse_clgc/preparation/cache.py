"""Embeddings kept between runs, one for each model and text."""

import hashlib
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from ..runtime.messages import warn
from ..system import Array

_CREATE = "CREATE TABLE IF NOT EXISTS embeddings (digest BLOB PRIMARY KEY, vector BLOB)"
_FIND = "SELECT vector FROM embeddings WHERE digest = ?"
_KEEP = "INSERT OR REPLACE INTO embeddings VALUES (?, ?)"


class EmbeddingCache:
    """A cache that cannot be used costs one warning, and never the run."""

    def __init__(self, model: str) -> None:
        base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
        folder = Path(base or os.path.expanduser("~/.cache"), "sparse-clgc", "embeddings")
        self.path = folder / f"{_digest(_identity(model)).hex()}.sqlite"
        self.is_usable = True

    def find(self, texts: list[str]) -> dict[str, Array]:
        found = {}

        def read(database: sqlite3.Connection) -> None:
            for text in texts:
                if row := database.execute(_FIND, (_digest(text),)).fetchone():
                    found[text] = np.frombuffer(row[0], "<f4")

        self._run(read)
        return found

    def keep(self, vectors: dict[str, Array]) -> None:
        rows = [(_digest(text), vector.astype("<f4").tobytes()) for text, vector in vectors.items()]
        self._run(lambda database: database.executemany(_KEEP, rows))

    def clear(self) -> None:
        self._run(lambda database: database.execute("DELETE FROM embeddings"))

    def _run(self, transaction: Callable[[sqlite3.Connection], object]) -> None:
        if not self.is_usable:
            return
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute(_CREATE)
                transaction(database)
        except (OSError, sqlite3.Error) as error:
            self.is_usable = False
            warn(
                f"The embeddings cannot be kept in {self.path} ({error}), so the next run will "
                "make them again. Delete that file, or set XDG_CACHE_HOME to a writable folder."
            )


def _identity(model: str) -> str:
    """A folder's model may be trained again in place, so its files count too."""
    files = sorted(Path(model).rglob("*")) if os.path.isdir(model) else []
    states = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
    return repr((model, states))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]

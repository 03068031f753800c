"""The digest of a row: a 64-bit hash of its features, by which a label finds the row again.

It is a sum over the cells, each salted by its column's name, so the order of the columns does not
matter. Users' files hold digests for years, so a change here would part labels from their rows.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import starmap
from typing import Any

import numpy as np
from scipy import sparse

from ...core.graph.loops import hash_rows
from ...core.runtime.arrays import Array
from ...core.runtime.threads import over_slices
from ...inputs.preparation.notation import Notation, is_missing, parse
from ...inputs.spelling import canonical
from .dataset import Dataset, loosely

# The letter keeps a spreadsheet from taking the digits for a number.
_SPELT = re.compile(r"h[0-9a-f]{16}")
_CODE = re.compile(r"0\d")  # as in 007, which is not the number 7
# A spreadsheet keeps 15 digits of a fraction. Without these bits, about ten are left to compare.
_DROPPED_BITS = 20


def digest_rows(data: Dataset, more: Mapping[str, Sequence[str]] | None = None) -> Array | None:
    """Hash each row's features, and any `more` columns of text. A graph has no digests."""
    X = data.X
    if data.raw:
        total = reduce(np.add, starmap(_hash_column, data.raw.items()))
    elif data.is_graph or X.ndim != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
        return None
    elif sparse.issparse(X):
        total = _hash_sparse(sparse.csr_array(X), data.feature_names)
    else:
        total = _hash_dense(X, _salts(np.arange(X.shape[1]), data.feature_names))
    for name, cells in (more or {}).items():
        total += _hash_column(name, np.array(cells, object))
    return total


def spell_digests(digests: Array) -> Array:
    """Return the digests as the text that a table holds."""
    text = digests.astype(">u8").tobytes().hex(" ", 8)
    return np.array(("h" + text.replace(" ", " h")).split() if text else [], object)


def read_digests(cells: list[str]) -> list[int | None]:
    """Undo `spell_digests`, with None for a cell that holds no digest."""
    plain = (cell.strip().lower() for cell in cells)
    return [int(cell[1:], 16) if _SPELT.fullmatch(cell) else None for cell in plain]


def _hash_column(name: str, cells: Array) -> Array:
    """Hash a column of numbers, vectors or text. Text that spells a number counts as that."""
    if cells.dtype != object:
        matrix = cells.reshape(len(cells), -1)
        names = [name] if cells.ndim == 1 else [f"{name}[{i}]" for i in range(cells.shape[1])]
        return _hash_dense(matrix, _salts(np.arange(len(names)), names))
    place_of = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    texts = [" ".join(canonical(cell).split()) for cell in place_of]
    numbers = np.array(list(map(_as_number, texts)), float)
    hashes = _hash_column(name, numbers)
    for place in np.flatnonzero(np.isnan(numbers)):
        if not is_missing(texts[place]):
            hashes[place] = _hash_text(f"{loosely(name)}\n{texts[place]}")
    return hashes[[place_of[cell] for cell in cells]]


def _as_number(text: str) -> float:
    """Return the number that a cell spells, a date's seconds, or NaN."""
    if len(text) > 40 or _CODE.match(text):
        return np.nan
    days = Notation(dates="iso").read_cell(text)
    return round(86_400 * days) if days == days else parse(text, ".")


def _hash_dense(X: Array, salts: Array) -> Array:
    def hash_some(rows: slice) -> Array:
        parts = enumerate(_as_words(X[rows]))
        return reduce(np.add, (_hash_words(words, salts + 2 * i) for i, words in parts))

    return np.concatenate(over_slices(hash_some, *X.shape))


def _hash_words(words: Array, salts: Array) -> Array:
    hashes = np.empty(len(words), np.uint64)
    hash_rows(hashes, words, salts, 0, len(words))
    return hashes


def _hash_sparse(X: Any, names: list[str] | None) -> Array:
    """Do the arithmetic of `hash_rows` on the stored entries. A zero adds nothing to a hash."""
    all_salts = None if names is None else _salts(np.arange(X.shape[1]), names)

    def hash_some(rows: slice) -> Array:
        some = X[rows]
        salts = _salts(some.indices, None) if all_salts is None else all_salts[some.indices]
        running = np.zeros(len(salts) + 1, np.uint64)
        for i, words in enumerate(_as_words(some.data)):
            mixed = words * (salts + 2 * i)
            running[1:] += np.cumsum((mixed ^ (mixed >> 29)) * (salts + 2 * i))
        return np.diff(running[some.indptr])

    return np.concatenate(over_slices(hash_some, X.shape[0], 1 + X.nnz // X.shape[0]))


def _as_words(values: Array) -> list[Array]:
    """Split numbers into 32-bit words: their nearest float32, and the rest if they have more.

    Adding 0 turns -0.0 into 0.0.
    """
    if np.can_cast(values.dtype, np.float32):
        return [np.add(values, 0, dtype=np.float32, order="C").view(np.uint32)]
    exact = np.add(values, 0, dtype=np.float64, order="C")
    exact[np.isnan(exact)] = np.nan  # there are many NaNs, with different bits
    bits = exact.view(np.uint64)
    rounded = (bits + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS << _DROPPED_BITS
    bits = np.where((exact == np.round(exact)) & (np.abs(exact) < 1e15), bits, rounded)
    with np.errstate(over="ignore"):
        nearest = bits.view(np.float64).astype(np.float32)
    rest = bits - nearest.astype(np.float64).view(np.uint64)
    return [nearest.view(np.uint32), (rest ^ ((rest >> 32) * 0x9E3779B1)).astype(np.uint32)]


def _salts(columns: Array, names: list[str] | None) -> Array:
    """Return an odd number for each of these columns, from its name or else from its place."""
    if names is not None:
        return np.array([_hash_text(loosely(names[place])) for place in columns], np.uint64) | 1
    mixed = (columns.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    return (mixed ^ (mixed >> 31)) * 0xBF58476D1CE4E5B9 | 1


def _hash_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())

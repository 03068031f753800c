"""From the user's X to features: learnt once, and applied alike to all later rows."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError, option
from ...core.runtime.limits import MAX_TEXT, ensure_memory
from ...core.runtime.progress import stage
from ..messages import some, wording
from ..parameters import Settings
from .embedding import Embedding
from .encoders import Categories, Numbers, as_texts
from .frames import RawTable
from .notation import Notation, find_notation, refuse_unread_numbers
from .screening import COUNTER, IDENTIFIER, is_flag, reason_to_leave_out, share_a_unit
from .squashing import no_limits
from .tfidf import Tfidf

Columns = Mapping[str, Array]  # those of a `RawTable`
Encoder = Numbers | Categories
UNSCALED = "used unscaled"


@dataclass(frozen=True, eq=False)
class Preparation:
    """The features are those of the `encoders` in turn, and then those of the `text`."""

    encoders: list[Encoder]
    text_columns: list[str]  # read as one text
    text: Tfidf | Embedding | None
    text_weight: float
    treatments: dict[str, str]  # what became of each column
    inputs: list[str] | None  # the columns of a raw array; None if any array is prepared already

    @classmethod
    def learn(cls, table: RawTable, settings: Settings) -> tuple["Preparation", Array]:
        columns, text_columns = table.columns, list_text_columns(settings)
        _check_present(text_columns, columns, "Check the spelling of the text columns.")
        others = {name: cells for name, cells in columns.items() if name not in text_columns}
        encoders, treatments = _learn_encoders(others, table.categorical, settings)
        if not encoders and not text_columns:
            raise InputError(" ".join(["No column is left as a feature.", *summarize(treatments)]))
        # First, so that a fault in these does not wait for the embedding.
        X = _encoded(encoders, columns)
        if not text_columns:
            return cls(encoders, [], None, 1.0, treatments, list(columns)), X

        texts, verbose = _texts(text_columns, columns), bool(settings.verbose)
        if not any(texts):
            raise InputError(f"There is no text in {some(text_columns)}. Name another column.")
        text: Tfidf | Embedding
        if settings.text_model is None:
            text = Tfidf.learn(texts)
            vectors = text(texts, verbose)
        else:
            text, vectors = Embedding.learn(os.fspath(settings.text_model), texts, verbose)
        balance = ", to count as much as the other columns together" if encoders else ""
        treatments |= dict.fromkeys(text_columns, text.treatment + balance)
        weight = _balancing_weight(X, vectors)
        preparation = cls(encoders, text_columns, text, weight, treatments, list(columns))
        return preparation, _joined(X, vectors, weight)

    def apply(self, columns: Columns, verbose: bool = False) -> Array:
        if not columns.keys() >= set(self.names):  # vectors may have been fitted part by part
            columns = {**columns, **RawTable(columns).scalar_columns}
        _check_present(self.names, columns, "New rows need every column that the fit used.")
        X = _encoded(self.encoders, columns)
        if self.text is None:
            return X
        return _joined(X, self.text(_texts(self.text_columns, columns), verbose), self.text_weight)

    @property
    def names(self) -> list[str]:
        """The columns that `apply` needs."""
        return [encoder.name for encoder in self.encoders] + self.text_columns

    @property
    def text_names(self) -> list[str]:
        """The columns that must be read as text, even where they look like numbers."""
        numbers = {e.name for e in self.encoders if getattr(e, "notation", None) == Notation()}
        return [name for name in self.names if name not in numbers]

    @property
    def width(self) -> int:
        return sum(part.width for part in (*self.encoders, self.text) if part)

    def count_unseen(self, X: Array) -> Array:
        """Count each prepared row's categories that no fitted row had."""
        counts, start = np.zeros(len(X)), 0
        for encoder in self.encoders:
            if isinstance(encoder, Categories):
                counts += ~X[:, start : start + encoder.width].any(axis=1)
            start += encoder.width
        return counts


def prepare_table(X: Any, settings: Settings) -> tuple[Any, Preparation | None]:
    """Turn a table into features if it needs that, and return them with their `Preparation`."""
    is_asked = settings.prepare not in ("auto", False) or list_text_columns(settings)
    if not isinstance(X, RawTable) and is_asked:
        if sparse.issparse(X) or np.ndim(X) != 2:
            raise InputError("Only a table or a dense array can be prepared. Scale a sparse one.")
        X = RawTable.from_matrix(np.asarray(X))
    if not isinstance(X, RawTable):
        return X, None
    if not is_asked and X.is_numeric:
        is_ready = not np.isnan(X.matrix.sum()) and not _should_rescale(
            [*X.columns.values()], settings
        )
        if is_ready or not settings.prepare:
            return X.matrix, None
    with stage("preparation"):
        preparation, features = Preparation.learn(X, settings)
    return features, preparation


def list_text_columns(settings: Settings) -> list[str]:
    """Return the names of the text columns, and refuse a text model that has none to embed."""
    named = settings.text_columns
    if settings.text_model is not None and not named:
        raise InputError(
            f"{option('text_model')} has no text to embed. Name its column with "
            f"{wording('text_columns', '--text-column')}."
        )
    return [named] if isinstance(named, str) else list(dict.fromkeys(map(str, named)))


def summarize(treatments: dict[str, str]) -> list[str]:
    """Return one sentence for each treatment."""
    groups: dict[str, list[str]] = {}
    for name, treatment in treatments.items():
        groups.setdefault(treatment, []).append(name)
    return [f"{some(names, 12)}: {treatment}." for treatment, names in groups.items()]


def _should_rescale(columns: list[Array], settings: Settings) -> bool:
    if settings.prepare != "auto":
        return bool(settings.prepare)
    # Any other metric reads a row as a whole, such as counts, or a place on the globe.
    adds_differences = settings.metric in ("auto", "euclidean", "l2", "manhattan", "l1")
    return adds_differences and not settings.standardize and not share_a_unit(columns)


def _learn_encoders(
    columns: Columns, categorical: frozenset[str], settings: Settings
) -> tuple[list[Encoder], dict[str, str]]:
    if not settings.prepare:
        _refuse_raw(columns)
    encoders: dict[str, Encoder] = {}
    treatments, numbers = {}, {}
    for name, cells in columns.items():
        notation = None if name in categorical else find_notation(name, cells)
        cells = notation.read_column(name, cells) if notation else cells
        if notation and is_flag(cells):
            notation, cells = None, np.array(as_texts(columns[name]), object)
        reason = reason_to_leave_out(cells) if settings.prepare else None
        if reason == IDENTIFIER:
            refuse_unread_numbers(name, cells)
        if reason and not (reason == COUNTER and notation != Notation()):
            treatments[name] = reason
        elif notation is None:
            encoders[name] = categories = Categories.learn(name, cells)
            treatments[name] = categories.treatment
        else:
            encoders[name] = Numbers.learn(name, cells, notation)
            filled = "blanks filled with the median, " * bool(np.isnan(cells).any())
            treatments[name], numbers[name] = notation.treatment + filled, cells
    rescale = bool(numbers) and _should_rescale([*numbers.values()], settings)
    for name, encoder, treatment in _scaled(encoders, rescale, bool(settings.prepare)):
        encoders[name], treatments[name] = encoder, treatments[name] + treatment
    return [*encoders.values()], treatments


def _scaled(
    encoders: dict[str, Encoder], rescale: bool, may_change: bool
) -> Iterator[tuple[str, Numbers, str]]:
    """Choose the scale of the numeric columns.

    Numbers in one unit keep their proportions, and are scaled only to stand beside others.
    """
    numbers = [encoder for encoder in encoders.values() if isinstance(encoder, Numbers)]
    are_plain = all(encoder.notation == numbers[0].notation for encoder in numbers)
    deviations = np.concatenate([encoder.deviation for encoder in numbers] or [np.ones(1)])
    common = np.sqrt(np.square(deviations).mean())
    for encoder in numbers:
        ones = np.ones(encoder.width)
        if rescale or not are_plain:
            yield encoder.name, encoder, "standardised"
        elif len(numbers) < len(encoders):
            yield encoder.name, replace(encoder, deviation=common * ones), "scaled all alike"
        else:
            fill = encoder.fill if may_change else None
            unscaled = Numbers(
                encoder.name, fill, 0 * ones, ones, no_limits(encoder.width), encoder.notation
            )
            yield encoder.name, unscaled, UNSCALED


def _refuse_raw(columns: Columns) -> None:
    raw = [name for name, x in columns.items() if x.dtype.kind not in "biuf" or np.isnan(x).any()]
    if raw:
        raise InputError(
            f"There are categories, text or blanks in {some(raw, 12)}. Pass "
            f"{option('prepare', True)} to encode and fill them, or leave them out."
        )


def _encoded(encoders: list[Encoder], columns: Columns) -> Array:
    n_rows = len(next(iter(columns.values())))
    if not n_rows:
        raise InputError("The table has no rows.")
    width = sum(encoder.width for encoder in encoders)
    ensure_memory(
        4 * n_rows * width,
        f"Preparing {n_rows:,} rows as {width:,} features",
        "Leave out the columns with the most categories.",
    )
    X = np.empty((n_rows, width), np.float32)
    start = 0
    for encoder in encoders:
        X[:, start : start + encoder.width] = encoder(columns[encoder.name])
        start += encoder.width
    return X


def _texts(names: list[str], columns: Columns) -> list[str]:
    rows = zip(*(as_texts(columns[name]) for name in names))
    return [" ".join(cell[:MAX_TEXT] for cell in cells).strip() for cells in rows]


def _balancing_weight(X: Array, vectors: Array) -> float:
    """Return the factor that gives `vectors` the same total variance as X."""
    step = 1 + len(X) // 20_000
    own, other = (part[::step].var(axis=0, dtype=np.float64).sum() for part in (vectors, X))
    return float(np.sqrt(other / own)) if own and other else 1.0


def _joined(X: Array, vectors: Array, weight: float) -> Array:
    vectors *= np.float32(weight)
    return np.hstack([X, vectors]) if X.shape[1] else vectors


def _check_present(names: Iterable[str], columns: Columns, cure: str) -> None:
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"There is no column {some(missing)}. {cure}")

"""A whole table's preparation: learnt once, and applied alike to all later rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.forms import check_form, ensure
from ..runtime.memory import ensure_memory
from ..system import Array
from .content import FORM, content_of_part, part_from
from .embedding import Embedding
from .encoders import MOST_CATEGORIES, Categories, Numbers
from .notes import listed, notes_of
from .recipe import Recipe
from .screening import reason_to_leave_out
from .tfidf import Tfidf

# By name: floats with NaN for blanks, in one or two dimensions; or str objects with "" for blanks.
Table = Mapping[str, Array]
Encoder = Numbers | Categories


@dataclass(frozen=True, eq=False)
class Preparation:
    """The features are those of the `encoders` in turn, and then those of the `text`."""

    encoders: list[Encoder]
    text_columns: list[str]  # read as one text
    text: Tfidf | Embedding | None
    text_weight: float
    notes: list[str]

    @classmethod
    def learn(
        cls, columns: Table, recipe: Recipe, verbose: bool = False
    ) -> tuple["Preparation", Array]:
        text_columns = list(dict.fromkeys(recipe.text_columns))
        _check_present(text_columns, columns, "Check the spelling of text_column=.")
        others = {name: cells for name, cells in columns.items() if name not in text_columns}
        encoders, treatments = _prepared(others) if recipe.prepare else _unchanged(others)
        if not encoders and not text_columns:
            raise InputError(" ".join(["No column is left as a feature.", *notes_of(treatments)]))
        # First, so that a fault in these does not wait for the embedding.
        X = _encoded(encoders, columns)
        if not text_columns:
            return cls(encoders, [], None, 1.0, notes_of(treatments)), X

        texts = _texts(text_columns, columns)
        if not any(texts):
            raise InputError(f"There is no text in {listed(text_columns)}. Name another column.")
        text: Tfidf | Embedding
        if recipe.text_model is None:
            text = Tfidf.learn(texts)
            vectors = text(texts, verbose)
        else:
            text, vectors = Embedding.learn(recipe.text_model, texts, verbose)
        balance = ", to count as much as the other columns together" if encoders else ""
        treatments += [(name, text.treatment + balance) for name in text_columns]
        weight = _balancing_weight(X, vectors)
        preparation = cls(encoders, text_columns, text, weight, notes_of(treatments))
        return preparation, _joined(X, vectors, weight)

    def apply(self, columns: Table, verbose: bool = False) -> Array:
        _check_present(self.names, columns, "New rows need every column that the fit used.")
        for name in self.text_names:
            _check_text(name, columns[name])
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
        """Those of `names` that must be read as text, even where they look like numbers."""
        return [e.name for e in self.encoders if isinstance(e, Categories)] + self.text_columns

    @property
    def metric(self) -> str | None:
        return None if self.encoders else "cosine"

    @property
    def width(self) -> int:
        return sum(part.width for part in (*self.encoders, self.text) if part)

    def count_unseen(self, X: Array) -> Array:
        """For each prepared row, the columns in which it has a category that no fitted row had."""
        counts, start = np.zeros(len(X)), 0
        for encoder in self.encoders:
            # With as many as are kept, rarer ones may have been fitted as zeros too.
            if isinstance(encoder, Categories) and encoder.width < MOST_CATEGORIES:
                counts += ~X[:, start : start + encoder.width].any(axis=1)
            start += encoder.width
        return counts

    def content(self) -> dict[str, Any]:
        """What a saved file holds of it."""
        return vars(self) | {
            "encoders": [content_of_part(encoder) for encoder in self.encoders],
            "text": self.text and content_of_part(self.text),
        }

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Preparation":
        check_form(content, FORM, {}, "preparation")
        ensure(bool(content["text"]) == bool(content["text_columns"]), "its text lacks a part")
        encoders = [part_from(fields) for fields in content["encoders"]]
        text = content["text"] and part_from(content["text"])
        return cls(
            encoders, content["text_columns"], text, content["text_weight"], content["notes"]
        )


def _prepared(columns: Table) -> tuple[list[Encoder], list[tuple[str, str]]]:
    encoders: list[Encoder] = []
    treatments = []
    for name, cells in columns.items():
        if reason := reason_to_leave_out(cells):
            treatment = reason
        elif cells.dtype == object:
            encoders.append(Categories.learn(name, cells))
            treatment = "one feature for each category"
            if len(set(cells)) > MOST_CATEGORIES:
                treatment = f"one feature for each of the {MOST_CATEGORIES} commonest categories"
        else:
            encoders.append(Numbers.learn(name, cells))
            treatment = "standardised"
            if np.isnan(cells).any():
                treatment = "blanks filled with the median, and standardised"
        treatments.append((name, treatment))
    return encoders, treatments


def _unchanged(columns: Table) -> tuple[list[Encoder], list[tuple[str, str]]]:
    raw = [
        name for name, cells in columns.items() if cells.dtype == object or np.isnan(cells).any()
    ]
    if raw:
        raise InputError(
            f"There are categories, text or blanks in {listed(raw)}. Pass prepare=True to encode "
            "and fill them, or leave them out."
        )
    encoders: list[Encoder] = [Numbers.unchanged(name, cells) for name, cells in columns.items()]
    return encoders, [(name, "used unchanged") for name in columns]


def _encoded(encoders: list[Encoder], columns: Table) -> Array:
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


def _texts(names: list[str], columns: Table) -> list[str]:
    for name in names:
        _check_text(name, columns[name])
    return [" ".join(cells).strip() for cells in zip(*(columns[name] for name in names))]


def _balancing_weight(X: Array, vectors: Array) -> float:
    """The factor that gives `vectors` the same total variance as X."""
    step = 1 + len(X) // 20_000
    own, other = (part[::step].var(axis=0, dtype=np.float64).sum() for part in (vectors, X))
    return float(np.sqrt(other / own)) if own and other else 1.0


def _joined(X: Array, vectors: Array, weight: float) -> Array:
    vectors *= np.float32(weight)
    return np.hstack([X, vectors]) if X.shape[1] else vectors


def _check_present(names: Iterable[str], columns: Table, cure: str) -> None:
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"There is no column {listed(missing)}. {cure}")


def _check_text(name: str, cells: Array) -> None:
    if cells.dtype != object:
        raise InputError(f"Column {name!r} holds numbers where text is needed. Read it as text.")

"""The user's labels, their weights and the class prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, as_input_error, option, warn
from ..core.runtime.threads import over_slices
from .label_errors import check_classes_named
from .messages import wording
from .unknown import check_marks, is_unknown, marker_for


@dataclass(frozen=True)
class Labels:
    """The labels of some rows. Row ``rows[i]`` has the class shares ``shares[i]``, which sum to 1.

    `rows` are in rising order.
    """

    classes: Array
    rows: Array
    shares: sparse.csr_array
    n_rows: int
    sample_weight: Array | None = None
    marks: frozenset[str] = frozenset()  # how y said unknown: "blank", "marker" or both

    @classmethod
    def from_codes(cls, classes: Array, codes: Array) -> "Labels":
        """Make labels from each row's position in `classes`, or -1."""
        rows = np.flatnonzero(codes >= 0)
        return cls.from_rows(classes, rows, codes[rows], len(codes))

    @classmethod
    def from_rows(cls, classes: Array, rows: Array, codes: Array, n_rows: int) -> "Labels":
        """Make labels from the labelled rows, and the position of each one's class."""
        parts = (np.ones(len(rows)), codes, np.arange(len(rows) + 1))
        return cls(classes, rows, sparse.csr_array(parts, (len(rows), len(classes))), n_rows)

    @cached_property
    def codes(self) -> Array:
        """The main class of each labelled row."""
        shares = self.shares.tocoo()
        return shares.col[np.lexsort((-shares.data, shares.row))][self.shares.indptr[:-1]]

    @property
    def weights(self) -> Array:
        """The sample weight of each labelled row."""
        given = self.sample_weight
        return np.ones(len(self.rows)) if given is None else given[self.rows]

    @cached_property
    def relative_weights(self) -> Array:
        """The `weights`, scaled so that a typical label has 1.

        Tiny ones do not change the scale.
        """
        weights = self.weights / (self.weights.max(initial=0) or 1.0)
        return weights * (weights.sum() / (weights @ weights or 1.0))

    @property
    def counts(self) -> Array:
        """The weighted number of labels in each class."""
        return self.weights @ self.shares

    @property
    def by_class(self) -> dict[Any, float]:
        """The number of labels of each class, whatever their weights."""
        return dict(zip(self.classes.tolist(), self.shares.sum(axis=0).tolist()))

    @property
    def tally(self) -> Array:
        """The number of labels of each class, counted by their `relative_weights`."""
        return self.relative_weights @ self.shares

    @property
    def mask(self) -> Array:
        """Whether each row is labelled."""
        mask = np.zeros(self.n_rows, bool)
        mask[self.rows] = True
        return mask

    @cached_property
    def effective(self) -> "Labels":
        """The labels without those of weight zero, which must act on no other row."""
        return self.only(self.weights > 0)

    def find(self, keys: Array) -> tuple[Array, Array]:
        """Return the places of the labelled rows among `keys`, and their places among `rows`."""
        parts = over_slices(lambda some: np.searchsorted(self.rows, keys[some]), len(keys), 8)
        places = np.concatenate([np.empty(0, int), *parts])
        here = np.flatnonzero(places < len(self.rows))
        here = here[self.rows[places[here]] == keys[here]]
        return here, places[here]

    def at(self, keys: Array) -> sparse.csr_array:
        """Return Y, by the `relative_weights`, for the rows that have these keys."""
        here, places = self.find(keys)
        entries = self.relative_weights[places], (here, places)
        return sparse.csr_array(entries, (len(keys), len(self.rows))) @ self.shares

    def only(self, kept: Array) -> "Labels":
        """Keep some of the labelled rows, and all the classes."""
        return replace(self, rows=self.rows[kept], shares=self.shares[kept])

    def among(self, classes: Array) -> "Labels":
        """Return the same labels, with their codes as positions in a longer list of classes."""
        codes = positions_among(classes, self.classes)
        entries = (self.shares.data, codes[self.shares.indices], self.shares.indptr)
        return replace(
            self, classes=classes, shares=sparse.csr_array(entries, (len(self.rows), len(classes)))
        )

    def followed_by(self, more: "Labels") -> "Labels":
        """Return these rows and then those of `more`, with the classes of both."""
        classes = all_classes(self.classes, more.classes)
        weights = self.sample_weight
        return Labels(
            classes,
            np.append(self.rows, self.n_rows + more.rows),
            sparse.vstack([self.among(classes).shares, more.among(classes).shares], format="csr"),
            self.n_rows + more.n_rows,
            None if weights is None else np.append(weights, np.ones(more.n_rows)),
        )


def all_classes(known: Array, more: Array) -> Array:
    """Return the sorted union of two lists of classes, or `known` itself if `more` adds nothing."""
    if set(more.tolist()) <= set(known.tolist()):
        return known
    if not len(known):
        return more
    kind = known.dtype if known.dtype == more.dtype else object
    return _encode(np.append(known.astype(kind), more.astype(kind)), None)[0]


def with_more_classes(known: Array, more: Array) -> Array:
    """Append any new classes, so that the `known` ones keep their positions."""
    names = list(dict.fromkeys([*known.tolist(), *more.tolist()]))
    return np.array(names, object) if len(names) > len(known) else known


def positions_among(classes: Array, some: Array) -> Array:
    """Return the position of each of `some` in `classes`."""
    position = {name: code for code, name in enumerate(classes.tolist())}
    return np.array([position[name] for name in some.tolist()], int)


def read_labels(y: Any, unlabeled: Any, sample_weight: Any = None) -> Labels:
    """Read labels from a column of classes or a matrix of shares. They may be too few for a fit."""
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    if sparse.issparse(y) and (y.ndim == 1 or 1 in y.shape):
        raise InputError(
            "y is a sparse column, whose zeros could be a class or unknown. Pass "
            "y.toarray().ravel(), with -1 where the label is unknown."
        )
    values = y if sparse.issparse(y) else _as_array(y)
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported. Give y as whole numbers or text.")
    if values.ndim == 2 and values.shape[1] == 1:
        values = raveled(values)
    if values.ndim == 1:
        classes, codes = _encode(values, marker_for(unlabeled))
        unknown = values[codes < 0]
        distinct = set(unknown.tolist()) if values.dtype.kind in "OSU" else np.unique(unknown)
        marks = frozenset("blank" if is_unknown(item, None) else "marker" for item in distinct)
        check_marks(marks, classes, unlabeled)
        labels = replace(Labels.from_codes(classes, codes), marks=marks)
    elif values.ndim == 2:
        labels = _soft_labels(values, getattr(y, "columns", None))
    else:
        raise InputError(f"y must have one label a row, and it has the shape {values.shape}.")
    return replace(labels, sample_weight=_check_sample_weight(sample_weight, labels.n_rows))


def raveled(column: Any) -> Array:
    """Flatten a y that came as one column, with scikit-learn's usual warning."""
    from sklearn.exceptions import DataConversionWarning

    warn(
        "A column-vector y was passed when a 1d array was expected. It is read as y.ravel().",
        DataConversionWarning,
    )
    return column.ravel()


def labels_per_class(counts: Array) -> float:
    """Return the geometric mean of the counts, which one much-labelled class does not dominate."""
    return float(np.exp(np.log(counts[counts > 0]).mean()))


def check_length(n_labels: int, n_rows: int) -> None:
    """Refuse a y that has not one entry for each row."""
    if n_labels != n_rows:
        raise InputError(
            f"X has {n_rows:,} rows but y has {n_labels:,}: their lengths must match. "
            "Give y one entry for each row, with -1 or None where the class is unknown."
        )


def check_enough(labels: Labels, unlabeled: Any) -> None:
    """Refuse labels of fewer than two classes, and classes that look like mistakes."""
    present = labels.classes[labels.counts > 0]
    if not len(labels.rows):
        raise InputError("y has no labels: label at least one row in each of two or more classes.")
    if len(present) < 2:
        marker = marker_for(unlabeled)
        hint = f" {marker!r} marks unknown; if it is a class, pass {option('unlabeled', None)}."
        hint = "" if marker is None else hint
        raise InputError(
            f"y has labels of only one class, {present.tolist()[0]!r}: at least two classes "
            f"are needed.{hint} To rank rows by examples of one class, "
            + wording("use relevance.", "pass --task positive.")
            if len(present)
            else "Every label has a sample_weight of zero."
        )
    check_classes_named(labels.by_class, unlabeled)


def _as_array(y: Any) -> Array:
    if hasattr(y, "isna") and y.ndim == 1 and not isinstance(y.dtype, np.dtype):
        return np.array(y.astype(object))  # nullable integers would turn into floats
    with as_input_error("y must have one label a row: "):
        values = np.asarray(y)
    if isinstance(y, list | tuple) and values.dtype.kind == "U":
        return np.array(y, object)  # ["cat", 3] keeps its number
    if np.ma.is_masked(y):
        return np.array(y.tolist(), object)
    return values


def _encode(values: Array, unlabeled: Any) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them or -1."""
    if values.dtype.kind in "biuf":
        known = values == values
        if isinstance(unlabeled, Real):
            known &= values != unlabeled
        codes = np.full(len(values), -1)
        classes, codes[known] = np.unique(values[known], return_inverse=True)
    else:
        items = values.tolist()
        found = [item for item in dict.fromkeys(items) if not is_unknown(item, unlabeled)]
        found.sort(key=lambda item: (type(item).__name__ * (not isinstance(item, Real)), item))
        position = {item: code for code, item in enumerate(found)}
        codes = np.fromiter((position.get(item, -1) for item in items), int, len(items))
        numeric = all(isinstance(item, Real | np.bool_) for item in found)
        classes = np.array(found, None if numeric else values.dtype)
    if classes.dtype.kind == "f" and not (np.isfinite(classes).all() and (classes % 1 == 0).all()):
        odd = classes[~np.isfinite(classes) | (classes != np.round(classes))][0]
        raise InputError(
            f"Unknown label type: continuous. y holds {odd}, which looks like a measurement "
            "and not a class. Use whole numbers or text, or "
            + wording("GraphRegressor.", "--task regression.")
        )
    return classes, codes


def _soft_labels(values: Any, columns: Any) -> Labels:
    try:
        shares = sparse.csr_array(values.astype(np.float64))
    except (TypeError, ValueError):
        raise InputError("A y with several columns must hold class shares, as numbers.") from None
    shares.eliminate_zeros()
    totals, sizes = shares.sum(axis=1), abs(shares).sum(axis=1)
    wrong = np.flatnonzero((sizes != 0) & ~((np.abs(totals - 1) < 1e-3) & (sizes - totals < 1e-12)))
    if len(wrong):
        raise InputError(
            f"Row {wrong[0]} of y is {shares[wrong[:1]].toarray()[0]}. Class shares must not be "
            "negative, and must sum to 1; a row of zeros is unlabelled."
        )
    rows = np.flatnonzero(sizes)
    if len(rows) == len(sizes) and shares.nnz > len(rows):
        warn(
            "Every row of y has class shares, and a fit keeps given labels, so it changes none. "
            "To average a model's probabilities over the graph, use smooth."
        )
    shares = sparse.csr_array(shares[rows] / totals[rows, None])
    classes = np.arange(shares.shape[1]) if columns is None else np.asarray(columns)
    return Labels(classes, rows, shares, len(totals))


def _check_sample_weight(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    with as_input_error("sample_weight must hold numbers: "):
        weights = np.array(sample_weight, np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has the shape {weights.shape}: give one weight for each of the "
            f"{n_rows:,} rows."
        )
    if len(wrong := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(
            f"sample_weight must be finite and not negative: row {wrong[0]} is {weights[wrong[0]]}."
        )
    return weights


@dataclass(frozen=True)
class Prior:
    """The classes' shares of the rows, ω in the paper."""

    shares: Array  # ω, in the order of the classes
    is_given: bool  # False under "auto", where the labels follow an estimate of the shares

    @classmethod
    def resolve(cls, class_prior: Any, labels: Labels) -> "Prior":
        is_auto = isinstance(class_prior, str) and class_prior == "auto"
        return cls(_class_shares(class_prior, labels), not is_auto)


def _class_shares(class_prior: Any, labels: Labels) -> Array:
    classes, name = labels.classes.tolist(), option("class_prior")
    if isinstance(class_prior, str):
        if class_prior not in ("auto", "uniform", "labels"):
            raise InputError(
                f'{name} must be "auto", "uniform", "labels", a mapping from class to share, '
                f"or an array; got {class_prior!r}."
            )
        counts = labels.counts if class_prior == "labels" else np.ones(len(classes))
        return counts / counts.sum()
    if hasattr(class_prior, "to_dict"):
        class_prior = class_prior.to_dict()
    if isinstance(class_prior, Mapping):
        if missing := [x for x in classes if x not in class_prior]:
            raise InputError(f"{name} has no share for {missing}: give one for every class.")
        if extra := [x for x in class_prior if x not in set(classes)]:
            raise InputError(
                f"{name} names {extra}, which no row is labelled with. "
                "Label at least one row of each, or leave them out."
            )
        class_prior = [class_prior[x] for x in classes]
    with as_input_error(f"{name} must hold numbers: "):
        shares = np.array(class_prior, np.float64)
    if shares.shape != (len(classes),):
        raise InputError(
            f"{name} has {shares.size} shares for {len(classes)} classes: give one for "
            "each class, in sorted order."
        )
    if not ((shares >= 0).all() and abs(shares.sum() - 1) <= 1e-4):
        raise InputError(
            f"The shares in {name} must sum to 1 and not be negative; they are {shares}, "
            f"and sum to {shares.sum():g}. Divide them by their sum."
        )
    return shares / shares.sum()

"""What users have besides trusted labels: guesses, and a prototype for each class."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array, Matrix, as_dense
from ..core.runtime.errors import InputError, as_input_error, option
from ..inputs.intake import Schema, standardized
from ..inputs.label_errors import check_classes_named, check_sources_agree
from ..inputs.labels import Labels, all_classes, positions_among, read_labels
from ..inputs.parameters import Settings
from ..inputs.preparation.embedding import Embedding
from ..inputs.spelling import canonical


@dataclass(frozen=True)
class WeakLabels:
    """The guesses and prototypes of a fit."""

    classes: Array  # all that they name
    guesses: Array  # rows × raters: a position in `classes`, or -1
    described: Array  # the positions of the classes that have
    prototypes: Any  # these rows of features; until the features are prepared, the user's own

    def among(self, classes: Array) -> "WeakLabels":
        codes = np.append(positions_among(classes, self.classes), -1).astype(np.int32)
        return WeakLabels(classes, codes[self.guesses], codes[self.described], self.prototypes)

    def followed_by(self, n_rows: int, guesses: Any, unlabeled: Any) -> "WeakLabels":
        """Return them for more rows, with any guesses for those."""
        n_old, n_raters = self.guesses.shape
        more = read_weak_labels(guesses, None, n_rows, unlabeled)
        if more is None:
            return replace(
                self, guesses=np.pad(self.guesses, ((0, n_rows), (0, 0)), constant_values=-1)
            )
        if more.guesses.shape[1] != n_raters:
            raise InputError(
                f"guesses has {more.guesses.shape[1]} columns, and the fit had {n_raters}. Give "
                "one for each rater, in the same order."
            )
        classes = all_classes(self.classes, more.classes)
        old = self.among(classes)
        return replace(old, guesses=np.vstack([old.guesses, more.among(classes).guesses]))

    @property
    def has_text(self) -> bool:
        return isinstance(self.prototypes, list) and any(
            isinstance(x, str) for x in self.prototypes
        )


def read_weak_labels(
    guesses: Any, prototypes: Any, n_rows: int, unlabeled: Any
) -> WeakLabels | None:
    """Read the user's guesses and prototypes, or return None if there are neither."""
    if guesses is None and prototypes is None:
        return None
    columns = [] if guesses is None else _by_rater(_without_sparsity(guesses, unlabeled), n_rows)
    raters = [read_labels(column, unlabeled) for column in columns]
    check_sources_agree(
        {f"column {place + 1} of the guesses": rater.by_class for place, rater in enumerate(raters)}
    )
    if prototypes is not None and not isinstance(prototypes, Mapping):
        raise InputError("prototypes must be a dict from each class to a vector or to text.")
    named = read_labels([*(prototypes or ())], None)
    if len(named.rows) < named.n_rows:
        raise InputError("A prototype's class is blank. Name it.")
    classes = reduce(all_classes, [rater.classes for rater in raters], named.classes)
    codes = np.full((n_rows, len(raters)), -1, np.int32)
    for column, rater in zip(codes.T, raters):
        column[rater.rows] = rater.among(classes).codes
    return WeakLabels(classes, codes, named.among(classes).codes, [*(prototypes or {}).values()])


def _without_sparsity(guesses: Any, unlabeled: Any) -> Any:
    """Return sparse guesses as an array, if it is clear what the entries that they omit mean."""
    if not sparse.issparse(guesses):
        return guesses
    if unlabeled != 0:
        raise InputError(
            "guesses is a sparse matrix, whose empty entries could abstain or be the class 0. If "
            "they abstain, pass unlabeled=0; if not, pass guesses.toarray()."
        )
    return guesses.toarray()


def _by_rater(guesses: Any, n_rows: int) -> list[Any]:
    if not hasattr(guesses, "shape"):
        guesses = np.array(guesses, object)
    shape = guesses.shape
    if len(shape) not in (1, 2) or shape[0] != n_rows:
        raise InputError(
            f"guesses has the shape {shape}, and there are {n_rows:,} rows. Give one guess a row, "
            "or a column for each rater, with -1 or None where a rater abstains."
        )
    if len(shape) == 1:
        return [guesses]
    table = getattr(guesses, "iloc", guesses)
    return [table[:, rater] for rater in range(shape[1])]


def with_classes(labels: Labels, weak: WeakLabels | None) -> Labels:
    """Add to the labels' classes those that only the guesses and prototypes name."""
    if weak is None:
        return labels
    classes = all_classes(labels.classes, weak.classes)
    spelt = Counter(map(canonical, classes.tolist()))
    if twice := [name for name, count in spelt.items() if count > 1]:
        raise InputError(
            f"The class {twice[0]} is spelt in two ways in y, the guesses and the prototypes, "
            "such as a number and as text. Use one."
        )
    if len(classes) < 2:
        raise InputError("y, the guesses and the prototypes name under two classes together.")
    if not (len(labels.rows) or len(weak.described) or (weak.guesses >= 0).any()):
        raise InputError("y has no labels, and every rater abstains. Give some labels or guesses.")
    return labels.among(classes)


def check_names(labels: Labels, weak: WeakLabels | None, unlabeled: Any) -> None:
    """Check the classes of the labels, guesses and prototypes for slips, and against each other."""
    sources = {"the labels": +Counter(labels.by_class)}
    if weak:
        for source, codes in {
            "the guesses": weak.guesses,
            "the prototypes": weak.described,
        }.items():
            counts = np.bincount(codes[codes >= 0], minlength=len(weak.classes))
            sources[source] = +Counter(dict(zip(weak.classes.tolist(), counts.tolist())))
    check_classes_named(sum(sources.values(), Counter()), unlabeled)
    check_sources_agree(dict(reversed(sources.items())))


def place_prototypes(
    weak: WeakLabels, settings: Settings, schema: Schema, features: Matrix | None, width: int | None
) -> WeakLabels:
    """Turn the prototypes into rows of the prepared features, which have this `width`."""
    if not isinstance(weak.prototypes, list):
        return weak
    if not weak.prototypes:
        return replace(weak, prototypes=None)
    if width is None:
        raise InputError("prototypes need features, and there is only a graph. Pass X as well.")
    names = weak.classes[weak.described].tolist()
    texts = [x for x in weak.prototypes if isinstance(x, str)]
    vectors = dict(zip(texts, _embed(texts, settings, schema, features))) if texts else {}
    rows = []
    for name, given in zip(names, weak.prototypes):
        with as_input_error(f"The prototype of {name!r} is no row of X: "):
            row = vectors[given][None] if isinstance(given, str) else _as_row(given, schema)
        if row.shape[1] != width:
            raise InputError(
                f"The prototype of {name!r} has {row.shape[1]:,} numbers, and a row of X has "
                f"{width:,}. Make both in the same way."
            )
        rows.append(row if schema.scaling is None else standardized(row, *schema.scaling))
    return replace(weak, prototypes=np.vstack(rows).astype(np.float64))


def _as_row(given: Any, schema: Schema) -> Array:
    names = schema.names
    if hasattr(given, "to_frame") and names is not None and set(names) <= set(given.index):
        return as_dense(schema.read(given[names].to_frame().T.infer_objects(), False))
    return as_dense(schema.read(np.asarray(as_dense(given)).reshape(1, -1), False))


def _embed(texts: list[str], settings: Settings, schema: Schema, features: Any) -> Array:
    """Embed the classes' names.

    Beside the text, a prototype has the other columns' means.
    """
    if settings.text_model is None:
        raise InputError(
            f"A prototype that is text needs {option('text_model')}, such as "
            "sentence-transformers/all-MiniLM-L6-v2."
        )
    preparation = schema.preparation
    if not (preparation and isinstance(preparation.text, Embedding)):
        return Embedding.learn(settings.text_model, [], False)[0].as_queries(texts)
    vectors = preparation.text.as_queries(texts) * preparation.text_weight
    others = features[:, : -vectors.shape[1]].mean(axis=0)
    return np.hstack([np.tile(others, (len(texts), 1)), vectors])

"""What users have besides trusted labels: guesses, and a prototype for each class."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.runtime.arrays import Array, Matrix, as_dense
from ..core.runtime.errors import InputError, as_input_error, option
from ..inputs.intake import Schema, standardized
from ..inputs.label_errors import check_classes_named, check_sources_agree
from ..inputs.labels import Labels, all_classes, positions_among, read_labels
from ..inputs.parameters import Settings
from ..inputs.preparation.embedding import Embedding
from ..inputs.spelling import canonical
from ..inputs.votes import Votes, read_votes


@dataclass(frozen=True)
class WeakLabels:
    """The guesses and prototypes of a fit."""

    classes: Array  # all that they name
    votes: Votes  # the guesses, as positions in `classes`
    described: Array  # the positions of the classes that have
    prototypes: Any  # these rows of features; until the features are prepared, the user's own
    raters: list[str] | None = None  # the names of the guesses' columns, if they had any

    def among(self, classes: Array) -> "WeakLabels":
        """Return the same, with their codes as positions in a longer list of classes."""
        codes = positions_among(classes, self.classes).astype(np.int32)
        votes = replace(self.votes, codes=codes[self.votes.codes])
        return replace(self, classes=classes, votes=votes, described=codes[self.described])

    def read_more(self, n_rows: int, guesses: Any, unlabeled: Any) -> "WeakLabels":
        """Read the same raters' guesses for other rows. A frame's columns go by name."""
        n_raters = self.votes.n_raters
        if guesses is None:
            return replace(self, votes=Votes.none(n_rows, n_raters))
        if (
            self.raters
            and np.ndim(guesses) == 2
            and set(self.raters) <= set(_column_names(guesses) or ())
        ):
            guesses = guesses[self.raters]
        classes, votes = read_votes(guesses, n_rows, unlabeled, n_raters)
        if votes.n_raters != n_raters:
            raise InputError(
                f"guesses has {votes.n_raters} columns, and the fit had {n_raters}. Give one for "
                "each rater, in the same order."
            )
        return WeakLabels(classes, votes, np.empty(0, int), None)

    def followed_by(self, n_rows: int, guesses: Any, unlabeled: Any) -> "WeakLabels":
        """Return them for more rows, with any guesses for those."""
        more = self.read_more(n_rows, guesses, unlabeled)
        classes = all_classes(self.classes, more.classes)
        old = self.among(classes)
        return replace(old, votes=old.votes.followed_by(more.among(classes).votes))

    @property
    def has_text(self) -> bool:
        return isinstance(self.prototypes, list) and any(
            isinstance(x, str) for x in self.prototypes
        )


def read_weak_labels(
    guesses: Any, prototypes: Any, n_rows: int, unlabeled: Any, n_raters: int | None = None
) -> WeakLabels | None:
    """Read the user's guesses and prototypes, or return None if there are neither."""
    if guesses is None and prototypes is None:
        return None
    guessed, votes = np.empty(0, object), Votes.none(n_rows)
    if guesses is not None:
        guessed, votes = read_votes(guesses, n_rows, unlabeled, n_raters)
    if prototypes is not None and not isinstance(prototypes, Mapping):
        raise InputError("prototypes must be a dict from each class to a vector or to text.")
    named = read_labels([*(prototypes or ())], None)
    if len(named.rows) < named.n_rows:
        raise InputError("A prototype's class is blank. Name it.")
    classes = all_classes(named.classes, guessed)
    votes = replace(votes, codes=positions_among(classes, guessed).astype(np.int32)[votes.codes])
    names = _column_names(guesses)
    raters = names if names and len(names) == votes.n_raters else None
    described = named.among(classes).codes
    return WeakLabels(classes, votes, described, [*(prototypes or {}).values()], raters)


def _column_names(guesses: Any) -> list[str] | None:
    """Return the names of a frame's columns or of a Series, if they are text."""
    names = list(getattr(guesses, "columns", [getattr(guesses, "name", None)]))
    return names if all(isinstance(name, str) for name in names) else None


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
    if not (len(labels.rows) or len(weak.described) or len(weak.votes)):
        raise InputError("y has no labels, and every rater abstains. Give some labels or guesses.")
    return labels.among(classes)


def check_names(labels: Labels, weak: WeakLabels | None, unlabeled: Any) -> None:
    """Check the classes of the labels, guesses and prototypes for slips, and against each other."""
    sources = {"the labels": +Counter(labels.by_class)}
    if weak:
        for source, codes in {
            "the guesses": weak.votes.codes,
            "the prototypes": weak.described,
        }.items():
            counts = np.bincount(codes, minlength=len(weak.classes))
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

"""The rows that the stacker works on. They come in blocks, on one machine or on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import numpy as np

from ...core.runtime.arrays import Array, take_rows
from ...core.runtime.threads import over_items, row_slices
from .top_classes import TopClasses

T = TypeVar("T")


@dataclass(frozen=True)
class Columns:
    """A record whose fields have one entry a row. A field may also be a dict of such columns."""

    def __getitem__(self, rows: slice | Array) -> Self:
        return self._converted(lambda column: _select(column, rows))

    def take(self, rows: Array) -> Self:
        """Copy some rows. Unlike indexing, this leaves `TopClasses` as they are."""
        return self._converted(lambda x: x.take(rows) if isinstance(x, TopClasses) else x[rows])

    def _converted(self, convert: Callable[[Any], Any]) -> Self:
        changes: dict[str, Any] = {
            name: {key: convert(x[key]) for key in x} if isinstance(x, dict) else convert(x)
            for name, x in vars(self).items()
        }
        return replace(self, **changes)


def _select(column: Any, rows: slice | Array) -> Any:
    are_numbers = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
    return (
        take_rows(column, rows) if are_numbers and isinstance(column, np.ndarray) else column[rows]
    )


@dataclass(frozen=True)
class RowBlock(Columns):
    """Some rows: which they are, and the named inputs that the sources read of them.

    A block has only those inputs that are known of its rows:

    - "coordinates" are those of the features.
    - "features" are X's own columns, where the coordinates are only its leading axes.
    - "weak_scores" are rows × sources × classes, from guesses and prototypes.
    - "one_hop" and "two_hops" are the coordinates averaged over a user's own graph.
    - "linked_labels" are the labels of the rows near by in a user's own graph.
    - "graph_scores" are what the solve says of each class.
    - "label_density" is the influence of all labels together, over v.
    - "reliance" says from 0 to 1 how far the graph's scores count.
    """

    keys: Array  # the numbers by which `Labels` names the rows
    random_rank: Array  # puts the rows in a random order
    originals: Array  # the key of the first row that is equal to each
    degree: Array
    reached: Array  # whether a path leads from the row to a label
    inputs: dict[str, Array]

    @classmethod
    def unrelated(cls, degree: Array, **inputs: Array | None) -> "RowBlock":
        """Make a block of rows that are not those of a fit, such as new ones."""
        keys = np.arange(len(degree))
        return RowBlock(keys, keys, keys, degree, degree > 0, {}).with_inputs(**inputs)

    def __len__(self) -> int:
        return len(self.keys)

    def has(self, name: str) -> bool:
        """Tell whether the rows have this input."""
        return name in self.inputs

    @property
    def coordinates(self) -> Array:
        return self.inputs["coordinates"]

    def with_inputs(self, **inputs: Array | None) -> Self:
        """Add or replace inputs. Those that are None are left out."""
        known = {name: column for name, column in inputs.items() if column is not None}
        return replace(self, inputs=self.inputs | known)

    def unsolved(self) -> "RowBlock":
        """Return the rows without anything that a `SolvedBlock` adds."""
        return RowBlock(*(getattr(self, entry.name) for entry in fields(RowBlock)))

    def pieces(self) -> list[slice]:
        """Cut the rows into pieces so small that a step's temporaries stay in the cache."""
        n_coordinates = self.coordinates.shape[1] if self.has("coordinates") else 0
        return list(row_slices(len(self), min(max(self._n_scores, n_coordinates // 8, 8), 512)))

    def map(self, step: Callable[[Self], T]) -> list[T]:
        """Run a step on each of the `pieces`, on all threads."""
        return self.over_pieces(lambda piece: step(self[piece]))

    def over_pieces(self, step: Callable[[slice], T]) -> list[T]:
        """Run a step on the slice of each of the `pieces`, on all threads."""
        return over_items(step, self.pieces())

    @property
    def _n_scores(self) -> int:
        return self.inputs["graph_scores"].shape[1] if self.has("graph_scores") else 0


@dataclass(frozen=True)
class SolvedBlock(RowBlock):
    """Some rows with their part of the solution."""

    influence: Any  # U = ΘΣY, as an array or as `TopClasses`
    response: Array  # v = Θ1, or a vector that stands in for it
    by_fold: Array  # the influence of each fold of the labels but the last
    noise: Array  # the solver's error in U
    left_out: Array  # the influence of any classes that have no column in `influence`

    @classmethod
    def of(cls, rows: RowBlock, solved: tuple[Any, Array, Array], noise: Array | None) -> Self:
        """Add U, v and the folds' columns to the rows."""
        zeros = np.broadcast_to(0.0, len(rows))
        described = vars(rows.unsolved()).values()
        return cls(*described, *solved, zeros if noise is None else noise, zeros)  # type: ignore[call-arg]

    @property
    def _n_scores(self) -> int:
        return self.influence.shape[1]


@dataclass(frozen=True)
class Answers(Columns):
    """What a fit of classes finds for some rows. Steps write into its arrays."""

    probabilities: Any
    scores: Array  # the method's own F, without columns if there is no room for it
    answered: Array  # False where the row's class is a mere guess
    novelty: Array
    # These three are inputs of a `RowBlock`. They are kept in order to describe new rows.
    graph_scores: Any
    label_density: Array
    reliance: Array

    @classmethod
    def make_room(cls, rows: SolvedBlock, scores: Array | None = None) -> Self:
        """Allocate the answers for these rows, but for any `scores` that are known already.

        To save memory, the probabilities will overwrite the rows' influence.
        """
        n_rows, shape = len(rows), rows.influence.shape
        is_wide = isinstance(rows.influence, TopClasses)
        if scores is None:
            scores = np.zeros((n_rows, 0) if is_wide else shape)
        return cls(
            probabilities=rows.influence,
            scores=scores,
            answered=np.zeros(n_rows, bool),
            novelty=np.zeros(n_rows),
            graph_scores=TopClasses.create(*shape) if is_wide else np.zeros(shape, np.float32),
            label_density=np.zeros(n_rows),
            reliance=np.zeros(n_rows, np.float32),
        )

    def copy(self) -> Self:
        return self._converted(lambda column: column.copy())

    def __setitem__(self, rows: Array, answers: "Answers") -> None:
        for name, column in vars(answers).items():
            getattr(self, name)[rows] = column


Block = TypeVar("Block", bound=RowBlock)


def join_blocks(blocks: list[Block]) -> Block:
    """Put the rows of several blocks together."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    inputs = {name: np.concatenate([x.inputs[name] for x in blocks]) for name in first.inputs}
    others: dict[str, Any] = {
        name: np.concatenate([getattr(x, name) for x in blocks])
        for name in vars(first).keys() - {"inputs"}
    }
    return replace(first, inputs=inputs, **others)

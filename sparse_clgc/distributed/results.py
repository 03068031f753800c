"""The shards' results as Dask arrays, in the user's row order and chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.task_spec import Task

from ..decision.conclusion import confidence_of
from ..decision.table import Part
from ..system import Array
from .cluster import Round
from .shards import Shard
from .steps import Inbox, Step, by_owner


@dataclass(frozen=True)
class Answers:
    """For one block of the user's rows."""

    scores: Array
    probabilities: Array
    novelty: Array
    reached: Array
    given: Array

    @property
    def confidence(self) -> Array:
        return confidence_of(self.probabilities, self.reached)


def in_user_order(shards: Round, parts: Round, bounds: Array, n_classes: int) -> Round:
    """`Answers` for each block. It waits for them, so that a failure is the fit's."""
    places = shards.cluster.spread(len(bounds) - 1)
    inboxes = shards.then(_send, parts, bounds=bounds).inboxes(places)
    answers = shards.cluster.start(_collect, np.diff(bounds).tolist(), inboxes, n_classes=n_classes)
    del inboxes
    shards.cluster.wait(answers.futures)
    return answers


def fitted_arrays(answers: Round, bounds: Array, classes: Array) -> dict[str, da.Array]:
    """The estimator's attributes, by name."""

    def array(read: Callable[[Answers], Array], dtype: Any, *width: int) -> da.Array:
        # Not by concatenating, which would drop the empty chunks that X has.
        name, chunks = f"answers-{uuid4().hex}", (np.diff(bounds).tolist(), *zip(width))
        keys = [(name, number, *[0] * len(width)) for number in range(len(answers))]
        tasks = {key: Task(key, _read, read, step) for key, step in zip(keys, answers.futures)}
        return da.Array(tasks, name, tuple(map(tuple, chunks)), dtype)

    return {
        "transduction_": array(partial(_best_class, classes), classes.dtype),
        "scores_": array(attrgetter("scores"), float, len(classes)),
        "label_distributions_": array(attrgetter("probabilities"), float, len(classes)),
        "confidence_": array(attrgetter("confidence"), float),
        "novelty_": array(attrgetter("novelty"), float),
        "reached_": array(attrgetter("reached"), bool),
    }


def _send(shard: Shard, part: Part, bounds: Array) -> Step:
    return Step(
        mail={
            to: (
                shard.ids[at] - bounds[to], part.scores[at], part.values[at],
                part.novelty[at], part.reached[at], shard.codes[at] >= 0,
            )
            for to, at in by_owner(shard.ids, bounds).items()
        }
    )  # fmt: skip


def _collect(n_rows: int, inbox: Inbox, n_classes: int) -> Step:
    columns = *np.empty((2, n_rows, n_classes)), np.empty(n_rows), *np.empty((2, n_rows), bool)
    for rows, *parcel in inbox.values():
        for column, values in zip(columns, parcel):
            column[rows] = values
    return Step(Answers(*columns))


def _read(read: Callable[[Answers], Array], step: Step) -> Array:
    return read(step.kept)


def _best_class(classes: Array, answers: Answers) -> Array:
    return classes[answers.probabilities.argmax(axis=1)]

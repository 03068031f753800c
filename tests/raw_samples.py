"""Small raw tables and texts, and models that hold their preparation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sparse_clgc import CLGC
from sparse_clgc.estimators.base import fit_of, with_fit
from sparse_clgc.estimators.columns import ColumnEstimator, column_fit_of, with_column_fit
from sparse_clgc.preparation import Preparation

TOPICS = {
    "food": "soup bread cheese pasta salad pizza rice cake curry stew pie omelette",
    "animal": "horse rabbit tiger wolf goat otter zebra camel fox deer lion monkey",
    "music": "piano violin guitar trumpet flute drum cello harp banjo oboe organ tuba",
}
TEXTS = [f"I like the {word}" for words in TOPICS.values() for word in words.split()]
TOPIC = np.repeat(list(TOPICS), 12)


def cells(*texts):
    return np.array(texts, object)


def pets(n=40):
    """A table whose every column tells cats from dogs, and its y."""
    rng, is_dog = np.random.default_rng(0), np.arange(n) % 2
    weight = 4 + 20 * is_dog + rng.normal(size=n)
    weight[7] = np.nan
    columns = {
        "weight": weight,
        "licence": cells("007", "12")[is_dog],
        "note": cells("purrs", "naps", "barks", "digs")[2 * is_dog + rng.integers(2, size=n)],
    }
    return columns, cells("cat", "dog")[is_dog].tolist()[:6] + [None] * (n - 6)


# The last has an unseen category and a blank.
NEW_PETS = pd.DataFrame(
    {"note": ["naps", "digs", "barks"], "licence": ["007", "12", "x"], "weight": [3, 25, None]}
)


def fitted_on(columns, y, recipe, estimator=CLGC):
    preparation, X = Preparation.learn(columns, recipe)
    model = estimator(metric=preparation.metric or "euclidean").fit(X, y)

    def holding(inputs):
        return replace(inputs, columns=replace(inputs.columns, preparation=preparation))

    if isinstance(model, ColumnEstimator):
        fit = column_fit_of(model)
        return with_column_fit(model, replace(fit, inputs=holding(fit.inputs)))
    fit = fit_of(model)
    return with_fit(model, replace(fit, problem=holding(fit.problem)))

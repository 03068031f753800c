"""Small raw tables and texts, and models that hold their preparation."""

import numpy as np
import pandas as pd

from sparse_clgc import CLGC
from sparse_clgc.inputs.parameters import Settings
from sparse_clgc.inputs.preparation.features import Preparation
from sparse_clgc.inputs.preparation.frames import RawTable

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
    return estimator(**recipe).fit(pd.DataFrame(columns), y)


def learn(columns, recipe, verbose=False):
    return Preparation.learn(RawTable(columns), Settings(**recipe, verbose=verbose))

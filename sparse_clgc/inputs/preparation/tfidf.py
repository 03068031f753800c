"""Texts as TF-IDF on its leading singular vectors: latent semantic analysis.

Dense rows are searched much faster than sparse ones, and label as well. docs/preparing.md has the
measurements behind the constants.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ...core.runtime.arrays import Array
from ...core.runtime.threads import row_slices
from ..messages import shows_bars

_WORDS = {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)}
# These also serve misspelt words, and scripts that put no spaces between words.
_LETTERS = {"analyzer": "char_wb", "ngram_range": (2, 4)}
_MOST_TERMS = 10_000  # of each kind; a term takes 1 kB in a saved file
_MOST_AXES = 256
_MOST_TEXTS = 20_000  # to learn from, which bounds the memory
_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Tfidf:
    """The vocabulary, weights and axes that turn texts into features."""

    words: Array
    letters: Array
    idf: Array  # of the words, and then of the letters
    axes: Array

    @classmethod
    def learn(cls, texts: list[str]) -> "Tfidf":
        from sklearn.utils.extmath import randomized_svd

        filled = [text for text in texts if text]
        drawn = np.random.default_rng(0).permutation(len(filled))[:_MOST_TEXTS]
        sample = [filled[row] for row in drawn]
        words, letters = (
            _vectorizer(kind, max_features=_MOST_TERMS) for kind in (_WORDS, _LETTERS)
        )
        weights = sparse.hstack([kind.fit_transform(sample) for kind in (words, letters)], "csr")
        _, _, axes = randomized_svd(
            weights, min(_MOST_AXES, *weights.shape), n_iter=2, random_state=0
        )
        return cls(
            words.get_feature_names_out(),
            letters.get_feature_names_out(),
            np.concatenate([words.idf_, letters.idf_]),
            np.ascontiguousarray(axes.T, np.float32),
        )

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    @property
    def treatment(self) -> str:
        return f"TF-IDF of {len(self.idf):,} words and parts of words, in {self.width} dimensions"

    def __call__(self, texts: list[str], verbose: bool) -> Array:
        """Turn texts into rows of unit length, or of zeros for a text with no known term."""
        from sklearn.preprocessing import normalize
        from tqdm import tqdm

        words = _vectorizer(_WORDS, vocabulary=self.words)
        letters = _vectorizer(_LETTERS, vocabulary=self.letters)
        words.idf_, letters.idf_ = np.split(self.idf, [len(self.words)])
        vectors = np.empty((len(texts), self.width), np.float32)
        with tqdm(
            desc="TF-IDF", total=len(texts), unit=" texts", disable=not shows_bars(verbose)
        ) as bar:
            for rows in row_slices(len(texts), 1, _BATCH):
                parts = [kind.transform(texts[rows]) for kind in (words, letters)]
                vectors[rows] = normalize(sparse.hstack(parts, "csr") @ self.axes)
                bar.update(rows.stop - rows.start)
        return vectors


def _vectorizer(kind: dict[str, Any], **options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **kind, **options)

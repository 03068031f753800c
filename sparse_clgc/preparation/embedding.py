"""Texts as the embeddings of a sentence-transformers model."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.messages import require
from ..system import Array
from .cache import EmbeddingCache

# An interrupted run loses at most this many texts.
_BATCH = 256


@dataclass(frozen=True)
class Embedding:
    model: str
    width: int

    @classmethod
    def learn(cls, model: str, texts: list[str], verbose: bool) -> tuple["Embedding", Array]:
        # A saved model must find the folder from anywhere.
        model = os.path.abspath(model) if os.path.isdir(model) else model
        vectors = _vectors(model, texts, verbose)
        embedding = cls(model, len(next(iter(vectors.values()))))
        return embedding, embedding._stacked(texts, vectors)

    @property
    def treatment(self) -> str:
        return f"embedded by {self.model}, in {self.width:,} dimensions"

    def __call__(self, texts: list[str], verbose: bool) -> Array:
        """Rows of unit length, or of zeros for a blank text."""
        return self._stacked(texts, _vectors(self.model, texts, verbose))

    def _stacked(self, texts: list[str], vectors: dict[str, Array]) -> Array:
        if any(len(vector) != self.width for vector in vectors.values()):
            raise InputError(
                f"{self.model} no longer gives the {self.width:,} dimensions that it gave in the "
                "fit. Restore that text model, or fit again."
            )
        blank = np.zeros(self.width, np.float32)
        return np.stack([vectors.get(text, blank) for text in texts])


def _vectors(model: str, texts: list[str], verbose: bool) -> dict[str, Array]:
    distinct = [text for text in dict.fromkeys(texts) if text]
    cache = EmbeddingCache(model)
    vectors = cache.find(distinct)
    # Texts of like length share a batch, which then needs little padding.
    if missing := sorted((text for text in distinct if text not in vectors), key=len):
        for batch in _embedded(_loaded(model), missing, verbose):
            cache.keep(batch)
            vectors.update(batch)
    return vectors


def _embedded(encoder: Any, texts: list[str], verbose: bool) -> Iterator[dict[str, Array]]:
    from tqdm import tqdm

    with tqdm(desc="embedding", total=len(texts), unit=" texts", disable=not verbose) as bar:
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            vectors = encoder.encode(batch, normalize_embeddings=True, show_progress_bar=False)
            yield dict(zip(batch, np.asarray(vectors, np.float32)))
            bar.update(len(batch))


def _loaded(model: str) -> Any:
    library = require("sentence_transformers", "text")
    try:
        return library.SentenceTransformer(model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The text model {model!r} could not be loaded ({cause}). Give text_model= a folder, "
            "or a name on the Hugging Face Hub such as sentence-transformers/all-MiniLM-L6-v2."
        ) from None

"""Texts as the embeddings of a sentence-transformers model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.messages import require
from ..system import Array
from .cache import EmbeddingCache

# An interrupted run loses at most this many texts.
_BATCH = 256
# A name or folder may come to hold another model, which then embeds this text otherwise.
# Saved files depend on its wording.
_PROBE = "Is this still the same model, 1 year later?"
_ROUNDING = 0.02  # between unit vectors; it leaves room for half precision on another device


@dataclass(frozen=True, eq=False)
class Embedding:
    model: str
    probe: Array

    @classmethod
    def learn(cls, model: str, texts: list[str], verbose: bool) -> tuple["Embedding", Array]:
        # A saved model must find the folder from anywhere.
        model = os.path.abspath(model) if os.path.isdir(model) else model
        vectors = _vectors(model, texts, verbose)
        embedding = cls(model, vectors[_PROBE])
        return embedding, embedding._stacked(texts, vectors)

    @property
    def width(self) -> int:
        return len(self.probe)

    @property
    def treatment(self) -> str:
        return f"embedded by {self.model}, in {self.width:,} dimensions"

    def __call__(self, texts: list[str], verbose: bool) -> Array:
        """Rows of unit length, or of zeros for a blank text."""
        vectors = _vectors(self.model, texts, verbose)
        if not _is_same(vectors[_PROBE], self.probe):
            raise InputError(
                f"The text model {self.model!r} has changed since the fit, so new rows cannot be "
                "compared with the fitted ones. Restore that text model, or fit again."
            )
        return self._stacked(texts, vectors)

    def _stacked(self, texts: list[str], vectors: dict[str, Array]) -> Array:
        blank = np.zeros(self.width, np.float32)
        return np.stack([vectors.get(text, blank) for text in texts])


def _vectors(model: str, texts: list[str], verbose: bool) -> dict[str, Array]:
    """By text, with the probe. The model is loaded only if some are not kept."""
    distinct = [text for text in dict.fromkeys([_PROBE, *texts]) if text]
    cache = EmbeddingCache(model)
    vectors = cache.find(distinct)
    if len(vectors) == len(distinct):
        return vectors
    encoder = _loaded(model, verbose)
    probe = _embedded(encoder, [_PROBE])
    if _PROBE not in vectors or not _is_same(probe[_PROBE], vectors[_PROBE]):
        cache.clear()
        cache.keep(probe)
        vectors = probe

    from tqdm import tqdm

    # Texts of like length share a batch, which then needs little padding.
    missing = sorted((text for text in distinct if text not in vectors), key=len)
    with tqdm(desc="embedding", total=len(missing), unit=" texts", disable=not verbose) as bar:
        for start in range(0, len(missing), _BATCH):
            batch = _embedded(encoder, missing[start : start + _BATCH])
            cache.keep(batch)
            vectors.update(batch)
            bar.update(len(batch))
    return vectors


def _embedded(encoder: Any, texts: list[str]) -> dict[str, Array]:
    vectors = encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)
    return dict(zip(texts, np.asarray(vectors, np.float32)))


def _is_same(left: Array, right: Array) -> bool:
    return left.shape == right.shape and bool(np.linalg.norm(left - right) < _ROUNDING)


def _loaded(model: str, verbose: bool) -> Any:
    library = require("sentence_transformers", "text")
    try:
        with _loading_bars(verbose):
            return library.SentenceTransformer(model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The text model {model!r} could not be loaded ({cause}). Give text_model= a folder, "
            "or a name on the Hugging Face Hub such as sentence-transformers/all-MiniLM-L6-v2."
        ) from None


@contextmanager
def _loading_bars(verbose: bool) -> Iterator[None]:
    """transformers has only a switch for the whole process."""
    switch = require("transformers.utils.logging", "text")
    must_hide = not verbose and switch.is_progress_bar_enabled()
    if must_hide:
        switch.disable_progress_bar()
    try:
        yield
    finally:
        if must_hide:
            switch.enable_progress_bar()

"""Texts as the embeddings of a sentence-transformers model, which are kept between runs."""

import hashlib
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError, option, warn
from ..messages import require, shows_bars

# An interrupted run loses at most this many texts.
_BATCH = 256
# A name or folder may come to hold another model, which then embeds this text otherwise.
# Saved files depend on its wording.
_PROBE = "Is this still the same model, 1 year later?"
_ROUNDING = 0.02  # between unit vectors; it leaves room for half precision on another device
# The E5 models were trained with a prompt that only their model cards name.
_E5_PROMPT = "query: "
_E5_NAME = r"\be5-(small|base|large)(-v2)?$"
_E5_CARD = '"query: " or "passage: "'
_CREATE = "CREATE TABLE IF NOT EXISTS embeddings (digest BLOB PRIMARY KEY, vector BLOB)"
_FIND = "SELECT vector FROM embeddings WHERE digest = ?"
_KEEP = "INSERT OR REPLACE INTO embeddings VALUES (?, ?)"


@dataclass(frozen=True, eq=False)
class Embedding:
    """A text model as a step of the preparation.

    Its `probe` shows whether the model has changed.
    """

    model: str
    probe: Array
    role: str | None = "document"  # which chooses the prompt; None leaves that to the model
    revision: str | None = None  # on the Hub

    @classmethod
    def learn(cls, model: str, texts: list[str], verbose: bool) -> tuple["Embedding", Array]:
        # A saved model must find the folder from anywhere.
        model = os.path.abspath(model) if os.path.isdir(model) else os.fspath(model)
        embedding = cls(model, np.empty(0), revision=_find_revision(model, verbose))
        vectors = _vectors(embedding, texts, verbose)
        embedding = replace(embedding, probe=vectors[_PROBE])
        return embedding, _stacked(texts, vectors)

    def as_queries(self, texts: list[str]) -> Array:
        """Embed the names and descriptions of classes, under the model's prompt for queries."""
        return _stacked(texts, _vectors(replace(self, role="query"), texts, False))

    @property
    def width(self) -> int:
        return len(self.probe)

    @property
    def treatment(self) -> str:
        return f"embedded by {self.model}, in {self.width:,} dimensions"

    def __call__(self, texts: list[str], verbose: bool) -> Array:
        """Embed texts as rows of unit length, or of zeros for a blank text."""
        # New rows must be embedded as the fitted ones were, which may have been with no role.
        for embedding in (self, replace(self, role=None)):
            vectors = _vectors(embedding, texts, verbose)
            if _is_same(vectors[_PROBE], self.probe):
                return _stacked(texts, vectors)
        raise InputError(
            f"The text model {self.model!r} has changed since the fit, so new rows cannot be "
            "compared with the fitted ones. Restore that text model, or fit again."
        )


def _stacked(texts: list[str], vectors: dict[str, Array]) -> Array:
    blank = np.zeros_like(vectors[_PROBE])
    return np.array([vectors.get(text, blank) for text in texts])


def _vectors(embedding: Embedding, texts: list[str], verbose: bool) -> dict[str, Array]:
    """Return each text's vector, and the probe's.

    The model is loaded only if some are not in the cache.
    """
    distinct = [text for text in dict.fromkeys([_PROBE, *texts]) if text]
    cache = EmbeddingCache(embedding)
    vectors = cache.find(distinct)
    if len(vectors) == len(distinct):
        return vectors
    encoder = _loaded(embedding.model, embedding.revision, verbose)
    prompt = choose_prompt(embedding.model, encoder.prompts, embedding.role)
    # These methods also choose the route of a model that has one for each role.
    method = getattr(encoder, f"encode_{embedding.role}" if embedding.role else "encode")
    encode = partial(method, prompt=prompt, normalize_embeddings=True, show_progress_bar=False)
    probe = _embedded(encode, [_PROBE])
    if _PROBE not in vectors or not _is_same(probe[_PROBE], vectors[_PROBE]):
        cache.clear()
        cache.keep(probe)
        vectors = probe

    from tqdm import tqdm

    # Texts of like length share a batch, which then needs little padding.
    missing = sorted((text for text in distinct if text not in vectors), key=len)
    with tqdm(
        desc="embedding", total=len(missing), unit=" texts", disable=not shows_bars(verbose)
    ) as bar:
        for start in range(0, len(missing), _BATCH):
            batch = _embedded(encode, missing[start : start + _BATCH])
            cache.keep(batch)
            vectors.update(batch)
            bar.update(len(batch))
    return vectors


def choose_prompt(model: str, prompts: dict[str, str], role: str | None) -> str | None:
    """Choose the model's prompt for classification, or else for the role. None is its default."""
    if role is None:
        return None
    own = {name.lower(): prompt for name, prompt in prompts.items()}
    wanted = ("classification", role, *["passage"] * (role == "document"))
    return next(filter(None, map(own.get, wanted)), _E5_PROMPT if _is_e5(model) else None)


def _is_e5(model: str) -> bool:
    """Tell an E5 model by its name, or in a folder of any name by its model card."""
    card = Path(model, "README.md")
    is_described = card.is_file() and _E5_CARD in card.read_text("utf-8", "replace")
    return is_described or re.search(_E5_NAME, model) is not None


def _find_revision(model: str, verbose: bool) -> str | None:
    """Return the revision of a Hub model on this machine. It is downloaded if there is none."""
    if os.path.isdir(model):
        return None
    hub = require("huggingface_hub", "text")
    name = model if "/" in model else f"sentence-transformers/{model}"
    folder = os.environ.get("SENTENCE_TRANSFORMERS_HOME")

    def find() -> str | None:
        with suppress(ValueError):  # it is no name, as loading will say
            path = hub.try_to_load_from_cache(name, "config.json", folder)
            return Path(path).parent.name if isinstance(path, str) else None
        return None

    if find() is None:
        _loaded(model, None, verbose)
    return find()


def _embedded(encode: Callable[[list[str]], Any], texts: list[str]) -> dict[str, Array]:
    return dict(zip(texts, np.asarray(encode(texts), np.float32)))


def _is_same(left: Array, right: Array) -> bool:
    return left.shape == right.shape and bool(np.linalg.norm(left - right) < _ROUNDING)


def _loaded(model: str, revision: str | None, verbose: bool) -> Any:
    library = require("sentence_transformers", "text")
    try:
        with _loading_bars(verbose):
            return library.SentenceTransformer(model, revision=revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The text model {model!r} could not be loaded ({cause}). Give {option('text_model')} "
            "a folder, "
            "or a name on the Hugging Face Hub such as sentence-transformers/all-MiniLM-L6-v2."
        ) from None


@contextmanager
def _loading_bars(verbose: bool) -> Iterator[None]:
    """Hide the progress bars of transformers meanwhile, unless they are wanted."""
    switch = require("transformers.utils.logging", "text")
    must_hide = not shows_bars(verbose) and switch.is_progress_bar_enabled()
    if must_hide:
        switch.disable_progress_bar()
    try:
        yield
    finally:
        if must_hide:
            switch.enable_progress_bar()


class EmbeddingCache:
    """A cache that cannot be used costs one warning, and never the run."""

    def __init__(self, embedding: Embedding) -> None:
        base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
        folder = Path(base or os.path.expanduser("~/.cache"), "sparse-clgc", "embeddings")
        self.path = folder / f"{_digest(_identity(embedding)).hex()}.sqlite"
        self.is_usable = True

    def find(self, texts: list[str]) -> dict[str, Array]:
        found = {}

        def read(database: sqlite3.Connection) -> None:
            for text in texts:
                if row := database.execute(_FIND, (_digest(text),)).fetchone():
                    found[text] = np.frombuffer(row[0], "<f4")

        self._run(read)
        return found

    def keep(self, vectors: dict[str, Array]) -> None:
        rows = [(_digest(text), vector.astype("<f4").tobytes()) for text, vector in vectors.items()]
        self._run(lambda database: database.executemany(_KEEP, rows))

    def clear(self) -> None:
        self._run(lambda database: database.execute("DELETE FROM embeddings"))

    def _run(self, transaction: Callable[[sqlite3.Connection], object]) -> None:
        if not self.is_usable:
            return
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute(_CREATE)
                transaction(database)
        except (OSError, sqlite3.Error) as error:
            self.is_usable = False
            warn(
                f"The embeddings cannot be kept in {self.path} ({error}), so the next run will "
                "make them again. Delete that file, or set XDG_CACHE_HOME to a writable folder."
            )


def _identity(embedding: Embedding) -> str:
    """Return what identifies a model in the cache.

    A folder's model may be trained again in place, so its files count too.
    """
    model = embedding.model
    files = sorted(Path(model).rglob("*")) if os.path.isdir(model) else []
    states = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
    return repr((model, f"encode_{embedding.role}", embedding.revision, states))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]

"""Single-cell data in .h5ad files."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..fitting.results import Result
from ..runtime.errors import InputError, as_input_error
from ..runtime.memory import ensure_memory
from ..runtime.messages import require, some
from .dataset import Dataset, Request
from .matrices import check_sparse_shape
from .table import find_columns


def choose_representation(
    graphs: list[str], tables: list[str], use_rep: str | None
) -> tuple[str, str]:
    for key in [use_rep] if use_rep else ["connectivities", "X_pca", "X"]:
        if key == "X":
            return "X", ""
        if key in graphs or key in tables:
            return "obsp" if key in graphs else "obsm", key
    raise InputError(
        f"There is no {use_rep!r} to use. Choose from {some(['X', *tables, *graphs])}."
    )


def features_beside(slot: str, tables: list[str], use_rep: str | None) -> str | None:
    """The key of the features that join the object's own graph, unless the user chose one thing."""
    return "X_pca" if slot == "obsp" and use_rep is None and "X_pca" in tables else None


def describe_representation(slot: str, key: str) -> str:
    return f"{slot}[{key!r}]" if key else slot


def add_columns(obs: Any, result: Result, key: str) -> None:
    import pandas as pd

    obs[key] = pd.Categorical.from_codes(result.codes, result.classes)
    obs[f"{key}_confidence"] = result.confidence
    obs[f"{key}_status"] = pd.Categorical(result.status)


@contextmanager
def _open(path: Path, source: str) -> Iterator[tuple[Any, Callable[[str], Any]]]:
    """The file, and a reader that checks an element's declared size first."""
    h5py, elements = require("h5py", "anndata"), require("anndata.io", "anndata")

    def read(key: str) -> Any:
        element = file[key]
        parts = [element]
        if isinstance(element, h5py.Group):
            element.visititems(lambda _, part: parts.append(part))
            if "shape" in element.attrs:
                check_sparse_shape(source, element.attrs["shape"])
        declared = sum(getattr(part, "nbytes", 0) for part in parts)
        ensure_memory(declared, f"Reading {key} of {source}", "Use its PCA, or fewer cells.")
        with as_input_error(f"{key} of {source} is damaged: "):
            value = elements.read_elem(element)
            getattr(value, "check_format", lambda: None)()
        return value

    try:
        with h5py.File(path) as file:
            yield file, read
    except (OSError, KeyError) as error:
        raise InputError(f"{source} is not an AnnData file, or is damaged ({error}).") from None


def read_h5ad(path: Path, source: str, request: Request) -> Dataset:
    with _open(path, source) as (file, read):
        slot, key = choose_representation(
            list(file.get("obsp", [])), list(file.get("obsm", [])), request.use_rep
        )
        obs, X = read("obs"), read(f"{slot}/{key}" if key else slot)
        beside = features_beside(slot, list(file.get("obsm", [])), request.use_rep)
        features = read(f"obsm/{beside}") if beside else None
        names = list(map(str, read("var").index)) if slot == "X" else None
    if not hasattr(obs, "index"):
        raise InputError(
            f"{source} is from a very old anndata. Read and write it with a newer one."
        )
    if slot == "obsm":
        X = X.to_numpy() if hasattr(X, "to_numpy") else X
        names = [f"{key}[{place}]" for place in range(X.shape[1])]
    if request.columns or request.exclude:
        if names is None or slot != "X":
            raise InputError("--columns and --exclude choose genes, and need --use-rep X.")
        dropped = set(find_columns(names, request.exclude or [], source))
        kept = (
            find_columns(names, request.columns, source) if request.columns else range(len(names))
        )
        kept = [place for place in kept if place not in dropped]
        X, names = X[:, kept], [names[place] for place in kept]

    def column(name: str | None) -> list[str] | None:
        if name is None:
            return None
        cells = obs.iloc[
            :, find_columns(list(map(str, obs.columns)), [name], f"obs of {source}")[0]
        ]
        text = cells.astype(str).str.removesuffix(".0" * (cells.dtype.kind == "f"))
        return np.where(cells.isna(), "", text).tolist()

    ids = column(request.id_column) or list(map(str, obs.index))
    kind = ", its own neighbour graph" if slot == "obsp" else ""
    kind += f", and obsm[{beside!r}]" if beside else ""
    note = f"using {describe_representation(slot, key)}{kind} (see --use-rep)"
    return Dataset(
        X,
        ids,
        column(request.label_column),
        column(request.group_column),
        names,
        slot == "obsp",
        [note],
        {name: column(name) or [] for name in request.show or ()},
        features,
    )


def write_h5ad(draft: Path, original: Path, result: Result) -> None:
    """A copy of `original`, with the result in obs."""
    shutil.copyfile(original, draft)
    elements = require("anndata.io", "anndata")
    with require("h5py", "anndata").File(draft, "r+") as file:
        obs = elements.read_elem(file["obs"])
        add_columns(obs, result, "clgc")
        for name, values in result.further_columns().items():
            obs[f"clgc_{name}".replace("/", "_")] = values
        del file["obs"]
        elements.write_elem(file, "obs", obs)

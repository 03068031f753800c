"""Single-cell data in .h5ad files."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.runtime.errors import InputError, as_input_error
from ...core.runtime.limits import ensure_memory
from ...inputs.messages import require
from ...inputs.representations import (
    choose_representation,
    describe_representation,
    features_beside,
    holds_distances,
    warn_of_noisy_genes,
)
from .dataset import Dataset, Request
from .matrices import check_sparse_shape
from .own_tables import given_cells
from .table import find_columns


@contextmanager
def _open(path: Path, source: str) -> Iterator[tuple[Any, Callable[[str], Any]]]:
    """Yield the file, and a reader that checks an element's declared size first."""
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
            if not isinstance(file.get("obs"), h5py.Group):
                raise InputError(
                    f"{source} is from anndata before 0.7, or is other HDF5, such as 10x's or "
                    "loom. Read it with anndata or scanpy, and write it again as .h5ad."
                )
            yield file, read
    except (OSError, KeyError) as error:
        raise InputError(f"{source} is not an AnnData file, or is damaged ({error}).") from None


def read_h5ad(path: Path, source: str, request: Request) -> Dataset:
    """Read the cells' features or graph, and their labels, without loading the rest."""
    with _open(path, source) as (file, read):
        graphs, tables = list(file.get("obsp", [])), list(file.get("obsm", []))
        slot, key = choose_representation(
            graphs, tables, list(file.get("layers", [])), "X" in file, request.use_rep
        )
        obs, X = read("obs"), read(f"{slot}/{key}" if key else slot)
        beside = features_beside(slot, tables, request.use_rep)
        features = read(f"obsm/{beside}") if beside else None
        names = list(map(str, read("var").index)) if slot in ("X", "layers") else None
    if slot == "obsm":
        X = X.to_numpy() if hasattr(X, "to_numpy") else X
        names = [f"{key}[{place}]" for place in range(X.shape[1])]
    if request.columns or request.exclude:
        if names is None or slot == "obsm":
            raise InputError("Only genes can be chosen or left out by name: pass --use-rep X.")
        dropped = set(find_columns(names, request.exclude or [], source))
        kept = find_columns(names, request.columns or [], source) or list(range(len(names)))
        kept = [place for place in kept if place not in dropped]
        X, names = X[:, kept], [names[place] for place in kept]

    def column(name: str | None) -> list[str] | None:
        if name is None:
            return None
        (place,) = find_columns(list(map(str, obs.columns)), [name], f"obs of {source}")
        cells = obs.iloc[:, place]
        text = cells.astype(str).str.removesuffix(".0" * (cells.dtype.kind == "f"))
        return np.where(cells.isna(), "", text).tolist()

    if request.fitted is None:
        warn_of_noisy_genes(slot, key, X.shape)
    labels = column(request.label_column)
    ids = column(request.id_column) or list(map(str, obs.index))
    kind = ", its own neighbour graph" if slot == "obsp" else ""
    kind += ", read as distances" if holds_distances(slot, key) else ""
    kind += f", and obsm[{beside!r}]" if beside else ""
    note = f"using {describe_representation(slot, key)}{kind} (see --use-rep)"
    notes = [note]
    if labels and (verdicts := f"{request.label_column}_status") in obs:  # as we name it
        labels = given_cells(labels, {"status": column(verdicts) or []}, source, notes, ids)
    asked = [*(request.show or ()), *(name for name in request.optional if name in obs)]
    shown = {name: column(name) or [] for name in asked}
    data = Dataset(
        X, ids, labels, column(request.group_column), names, slot == "obsp", notes, shown
    )
    data.kind = "distances" if holds_distances(slot, key) else ""
    return data if features is None else replace(data, X=features, links=X, is_graph=False)


def write_h5ad(draft: Path, original: Path, columns: dict[str, Any]) -> None:
    """Write a copy of `original` that has these further columns in obs."""
    added = {name.replace("/", "_"): values for name, values in columns.items()}
    shutil.copyfile(original, draft)
    elements = require("anndata.io", "anndata")
    with require("h5py", "anndata").File(draft, "r+") as file:
        # anndata reads nullable strings but refuses to write them, so obs is only added to.
        # Its first format, which has none, cannot hold columns of the present one.
        if file["obs"].attrs.get("encoding-version") == "0.1.0":
            elements.write_elem(file, "obs", elements.read_elem(file["obs"]))
        obs = file["obs"]
        for name, values in added.items():
            elements.write_elem(obs, name, values)
        order = list(dict.fromkeys([*obs.attrs["column-order"], *added]))
        obs.attrs["column-order"] = order

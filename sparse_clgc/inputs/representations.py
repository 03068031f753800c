"""Which matrix of an AnnData stands for its cells, in Python and by the command alike."""

from ..core.runtime.errors import InputError, option, warn
from .messages import some

_MANY_GENES = 100


def choose_representation(
    graphs: list[str], tables: list[str], layers: list[str], has_X: bool, use_rep: str | None
) -> tuple[str, str]:
    """Choose the graph or the features to use, and return their slot and key."""
    sole_table = tables if len(tables) == 1 else []
    for key in [use_rep] if use_rep else ["connectivities", "X_pca", "X", *sole_table]:
        if key == "X" and has_X:
            return "X", ""
        if key in graphs or key in tables:
            return "obsp" if key in graphs else "obsm", key
        if key == use_rep and key in layers:
            return "layers", key
    keys = ["X"] * has_X + tables + graphs + layers
    if not keys:
        raise InputError(
            "The AnnData has no X, layers, obsm or obsp. Add the cells' features to it."
        )
    raise InputError(
        f"There is no {use_rep or 'X'!r} to use. Set {option('use_rep')} to one of {some(keys)}."
    )


def holds_distances(slot: str, key: str) -> bool:
    """Tell whether a matrix holds distances, by scanpy's habit of saying so in its key."""
    return slot == "obsp" and "distance" in key.lower()


def features_beside(slot: str, tables: list[str], use_rep: str | None) -> str | None:
    """Return the key of the features to use beside the object's own graph, if any."""
    return "X_pca" if slot == "obsp" and use_rep is None and "X_pca" in tables else None


def describe_representation(slot: str, key: str) -> str:
    """Name a slot and key as a user would type them."""
    return f"{slot}[{key!r}]" if key else slot


def warn_of_noisy_genes(slot: str, key: str, shape: tuple[int, ...]) -> None:
    """Advise a PCA where cells are compared over more genes than there are cells."""
    if slot in ("X", "layers") and shape[-1] > max(shape[0], _MANY_GENES):
        warn(
            f"The {shape[0]:,} cells are compared over all {shape[-1]:,} genes of "
            f"{describe_representation(slot, key)}, whose noise may hide their types. Their "
            f"principal components often do better: add those to obsm, and name them with "
            f"{option('use_rep')}."
        )


def check_labels_kept(label_key: str | None, key_added: str, cure: str) -> None:
    """Refuse to write the inferred labels over the column that holds the given ones."""
    suffixes = ("", "_confidence", "_status", "_novelty")
    if label_key in [key_added + suffix for suffix in suffixes]:
        raise InputError(f"The result would replace the given labels in {label_key!r}. {cure}")

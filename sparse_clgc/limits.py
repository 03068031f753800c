"""The sizes beyond which a fit is refused, before anything is allocated."""

from .runtime.errors import InputError
from .runtime.memory import ensure_memory

MAX_CLASSES = 20_000
MAX_CLUSTER_ROWS = 2**31 - 1
MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 50_000_000


def fit_bytes(n_rows: int, n_features: int, n_classes: int, k: int) -> float:
    """Roughly what a fit allocates beyond X: the larger of the search and the solve."""
    k = min(k, n_rows)
    search = 4 * n_features + 55 * k
    solve = 50 * k + 4 * min(n_features, 256) + 16 * n_classes + 30 * min(16, 2 * n_classes)
    return n_rows * max(search, solve)


def check_classes(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"y has {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. Are the labels ids?"
        )


def check_cluster_rows(n_rows: int) -> None:
    if n_rows > MAX_CLUSTER_ROWS:
        raise InputError(
            f"X has {n_rows:,} rows, and the limit is {MAX_CLUSTER_ROWS:,}. Fit it in parts."
        )


def check_size(n_rows: int, n_features: int, n_classes: int, k: int) -> None:
    check_classes(n_classes)
    ensure_memory(
        fit_bytes(n_rows, n_features, n_classes, k),
        f"A fit of {n_rows:,} rows and {n_classes:,} classes",
        "Use fewer rows, classes or neighbours, or a larger machine.",
    )

"""--prepare and --text-column: from a file's raw columns to features."""

from argparse import Namespace
from typing import Any

from scipy import sparse

from ..io.dataset import Dataset
from ..runtime.errors import InputError
from ..runtime.messages import announce
from ..system import Array
from .arguments import flag
from .spelling import in_command_spelling

_CLASHES = {
    "features": ("columns", "prepare", "text_column"),
    "edges": ("prepare", "text_column"),
    "standardize": ("text_column",),
}


def check_sources(args: Namespace) -> None:
    """Refuse options that disagree on where the features come from."""
    if args.text_model and not args.text_column:
        raise InputError("--text-model has no text to embed. Name its column with --text-column.")
    for name, others in _CLASHES.items():
        for other in others:
            if getattr(args, name) and getattr(args, other):
                raise InputError(f"{flag(name)} and {flag(other)} do not go together. Drop one.")


def prepare(args: Namespace, data: Dataset, verbose: bool) -> Any:
    """Put the features in `data`, and return the `Preparation` that made them."""
    from ..preparation import Preparation, Recipe

    if args.text_column and not data.raw:
        raise InputError(f"--text-column needs a table, and {args.input} is not one.")
    columns = raw_columns(data)
    # The text columns come last, under the names that the file gives them.
    n_texts = len(dict.fromkeys(args.text_column or ()))
    texts = tuple(columns)[len(columns) - n_texts :]
    recipe = Recipe(args.prepare, texts, args.text_model)
    preparation, data.X = Preparation.learn(columns, recipe, verbose)
    data.raw, data.feature_names = {}, None
    for note in preparation.notes:
        announce(in_command_spelling(note))
    return preparation


def raw_columns(data: Dataset) -> dict[str, Array]:
    if data.raw:
        return data.raw
    if data.is_graph or sparse.issparse(data.X):
        raise InputError(
            "--prepare needs a table or a dense array. For a sparse one, try --standardize."
        )
    return {str(place): column for place, column in enumerate(data.X.T.astype(float))}

"""What the user asked to have done to a table."""

from dataclasses import dataclass

from ..runtime.errors import InputError


@dataclass(frozen=True)
class Recipe:
    prepare: bool = False  # encode categories, fill blanks, standardise, leave out identifiers
    text_columns: tuple[str, ...] = ()
    text_model: str | None = None  # a sentence-transformers name or folder; None for TF-IDF

    def __post_init__(self) -> None:
        if self.text_model is not None and not self.text_columns:
            raise InputError("text_model= has no text to embed. Name its column with text_column=.")

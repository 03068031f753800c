"""The parts of a preparation as a saved file holds them. docs/saved-files.md has the format."""

from typing import Any

from ..runtime.forms import Each, Shaped, Sizes, check_form, check_size, ensure, maybe
from .embedding import Embedding
from .encoders import Categories, Numbers
from .tfidf import Tfidf

FORM = {
    "encoders": Each({"kind": str}),
    "text_columns": Each(str),
    "text": maybe({"kind": str}),
    "text_weight": float,
    "notes": Each(str),
}
_PARTS = {"numbers": Numbers, "categories": Categories, "tfidf": Tfidf, "embedding": Embedding}
_PART_FORMS: dict[str, dict[str, Any]] = {
    "numbers": {
        "name": str,
        "fill": maybe(Shaped("numbers")),
        "mean": Shaped("numbers"),
        "deviation": Shaped("numbers"),
    },
    "categories": {"name": str, "categories": Shaped("categories", "O")},
    "tfidf": {
        "words": Shaped("words", "O"),
        "letters": Shaped("letters", "O"),
        "idf": Shaped("terms"),
        "axes": Shaped("terms axes"),
    },
    "embedding": {"model": str, "probe": Shaped("dimensions")},
}


def content_of_part(part: Numbers | Categories | Tfidf | Embedding) -> dict[str, Any]:
    kinds = {cls: kind for kind, cls in _PARTS.items()}
    return {"kind": kinds[type(part)], **vars(part)}


def part_from(content: dict[str, Any]) -> Any:
    kind = content["kind"]
    name = f"preparation.{kind}"
    sizes: Sizes = {}
    check_form(content, _PART_FORMS[kind], sizes, name)
    if kind == "tfidf":
        check_size(sizes["words"] + sizes["letters"], "terms", sizes, name)
    for key in content.keys() & {"categories", "words", "letters"}:
        distinct = {item for item in content[key] if isinstance(item, str)}
        ensure(len(distinct) == len(content[key]), f"{name}.{key} are not distinct texts")
    return _PARTS[kind](**{key: content[key] for key in _PART_FORMS[kind]})

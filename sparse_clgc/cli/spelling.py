"""The library's messages, in the command's own words."""

import re

from .arguments import MODEL_OPTIONS, flag

_PHRASES = {
    "(reached_ is False, confidence_ is 0)": "(status unreached)",
    "(reached_ is False)": "(status unreached)",
    "use relevance": "pass --task positive",
    "or GraphRegressor": "or --task regression",
    "(confidence_ is at chance)": "(their confidence is at chance)",
    "(see novelty_)": "(see --max-novelty)",
    "pass unlabeled=None": "pass --unlabeled ''",
    "label some and use extend": "label them together with the fitted rows",
    "the rows of audit_sample": "the rows that `sparse-clgc audit` lists",
    "audit_sample and audit": "`sparse-clgc audit`",
    "Use CLGC": "Use --method clgc",
    "use CLGC.": "use --method clgc.",
    "n_splits": "--folds",
}
_NAMES = [*MODEL_OPTIONS, "n_shards"]
# Without a value beside them, these are ordinary words.
_WORDS = ("metric", "affinity", "neighbors", "laplacian", "power", "decision", "solver")
_BARE = "|".join(name for name in _NAMES if name not in _WORDS)
# Users' own text is in single quotes, or is part of a file's name. It is left as it is.
_MENTION = re.compile(
    rf"""(?P<text>(?<![\w=])'[^']*')
    | (?<![\w./-]) (?P<name>{"|".join(_NAMES)})
      (?: =["']?(?P<value>[\w+-]+(?:\.\d[\w+-]*)?)["']? | (?=\ must) )
    | (?<![\w./-]) (?P<bare>{_BARE}) (?![\w/-]|\.\w)""",
    re.VERBOSE,
)


def in_command_spelling(message: str) -> str:
    for phrase, spelt in _PHRASES.items():
        message = message.replace(phrase, spelt)
    return _MENTION.sub(_as_option, message)


def _as_option(mention: re.Match[str]) -> str:
    if mention["text"]:
        return mention["text"]
    option = flag(mention["name"] or mention["bare"])
    return f"{option} {mention['value']}" if mention["value"] else option

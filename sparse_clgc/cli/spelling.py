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
    "use MultiLabelCLGC": "pass --task multilabel",
    "prepare=True": "--prepare",
    "label some and use extend": "label them together with the fitted rows",
    "the rows of audit_sample": "the rows that `sparse-clgc audit` lists",
    "audit_sample and audit": "`sparse-clgc audit`",
    "Use CLGC": "Use --method clgc",
    "use CLGC.": "use --method clgc.",
    "Set use_rep": "Set --use-rep",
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
# The options of files, which a message names as `header=True` or, with no value, `columns=`.
_OF_FILES = """label_column id_column group_column columns exclude show header labels_header
    count_from delimiter decimal encoding sheet use_rep edges unlabeled features prepare
    text_column text_model labels""".split()  # noqa: SIM905
_KEYWORD = re.compile(
    rf"""(?P<text>(?<![\w=])'[^']*')
    | (?<![\w./-]) (?P<name>{"|".join(_OF_FILES)}) = (?P<value>'[^']*'|"[^"]*"|[\w+-]+)?""",
    re.VERBOSE,
)


def in_command_spelling(message: str) -> str:
    for phrase, spelt in _PHRASES.items():
        message = message.replace(phrase, spelt)
    return _MENTION.sub(_as_option, _KEYWORD.sub(_as_file_option, message))


def _as_option(mention: re.Match[str]) -> str:
    if mention["text"]:
        return mention["text"]
    option = flag(mention["name"] or mention["bare"])
    return f"{option} {mention['value']}" if mention["value"] else option


def _as_file_option(mention: re.Match[str]) -> str:
    name, value = mention["name"], mention["value"]
    if mention["text"]:
        return mention["text"]
    if value in (None, "True", "False"):
        return flag(f"no_{name}" if value == "False" else name)
    return f"{flag(name)} " + re.sub(r"""^['"](\w+)['"]$""", r"\1", value)

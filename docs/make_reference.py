"""Write reference.md from the docstrings: `python docs/make_reference.py`."""

import inspect
import re
from pathlib import Path

import sparse_clgc
from sparse_clgc import core, plot
from sparse_clgc.distributed import DaskCLGC
from sparse_clgc.estimators import Classifier
from sparse_clgc.inputs.parameters import PARAMETERS

HEAD = """# Python reference

This page lists every public name. `python docs/make_reference.py` makes it from the docstrings.
[Rules in Python](python.md) has the rules that these names share.

## Parameters

Each estimator takes, by keyword, the parameters that mean something for it. The command has each of
them as an option, with dashes in place of underscores.

| Parameter | Default | Meaning |
|---|---|---|"""


def text(thing: object) -> str:
    """Turn a docstring into Markdown."""
    doc = (inspect.getdoc(thing) or "").replace("``", "`")
    prose, *sections = re.split(r"\n\n(\w+)\n-+\n", doc)
    parts = [prose]
    for title, body in zip(sections[::2], sections[1::2]):
        if title == "Examples":
            words, _, code = body.partition(">>>")
            parts += [words.strip(), f"```pycon\n>>>{code}\n```"]
            continue
        items = re.findall(r"^(\S.*?)(?: : (.*))?((?:\n    .*)*)$", body, re.MULTILINE)
        listed = [item(*found) for found in items if found[0] not in PARAMETERS]
        parts += [f"{title}:", "\n".join(listed)] if listed else []
    return "\n\n".join(filter(None, parts))


def item(name: str, kind: str, meaning: str) -> str:
    """Make one line of a list of parameters, attributes or results."""
    head = f"- `{name}`" + (f" ({kind})" if kind else "")
    return f"{head}: {' '.join(meaning.split())}" if meaning else head


def entry(name: str, thing: object) -> str:
    shown = [
        x.replace(
            annotation=x.empty,
            default=x.empty
            if x.name in PARAMETERS and x.default == PARAMETERS[x.name].default
            else x.default,
        )
        for x in inspect.signature(thing).parameters.values()
        if x.name != "self" and not x.name.startswith("_")
    ]
    listed = ", ".join(map(str, shown))
    result = inspect.signature(thing).return_annotation
    fields = (
        re.findall(r"^    (\w+): [^#\n]*(?:# (.*))?$", inspect.getsource(result), re.MULTILINE)
        if hasattr(result, "__dataclass_fields__")
        else []
    )
    returned = "\n".join(
        f"  - `.{x}`" + f": {note}" * bool(note) for x, note in fields if x[0] != "_"
    )
    described = text(thing)
    if returned:
        line = f"- `{result.__name__}`"
        described = described.replace(line, f"{line}, which has:\n{returned}")
    return "\n\n".join(filter(None, [f"### {name}", f"`{name}({listed})`", described]))


def methods(kind: type) -> list[str]:
    found = inspect.getmembers(kind, inspect.isfunction)
    ours = [(x, f) for x, f in found if x[0] != "_" and f.__module__.startswith("sparse_clgc")]
    return [
        entry(f"{kind.__name__}.{name}", function)
        for name, function in ours
        if not name.endswith("_request")
    ]


def make_page() -> str:
    rows = [
        f"| `{x.name}` | `{x.default!r}` | {x.metadata['meaning']} |" for x in PARAMETERS.values()
    ]
    parts = [
        "\n".join([HEAD, *rows]),
        "## Classifiers",
        text(Classifier),
        *methods(Classifier),
        "## All names",
    ]
    public = {name: getattr(sparse_clgc, name) for name in sparse_clgc.__all__}
    public |= {f"core.{name}": getattr(core, name) for name in core.__all__}
    public |= {f"plot.{name}": getattr(plot, name) for name in plot.__all__}
    for name, thing in (public | {"distributed.DaskCLGC": DaskCLGC}).items():
        if name == "InputError":
            parts += [f"### {name}", text(thing)]
            continue
        parts.append(entry(name, thing))
        if name in ("Graph", "LaplacianSolver"):
            parts += [x for x in methods(thing) if ".dot(" not in x]
        elif name in ("GraphRegressor", "MultiLabelCLGC"):
            parts += [x for x in methods(thing) if ".fit(" in x]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(make_page(), encoding="utf-8")

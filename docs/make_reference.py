"""Write reference.md from the docstrings: `python docs/make_reference.py`."""

import inspect
import re
from pathlib import Path

import sparse_clgc
from sparse_clgc import plot
from sparse_clgc.distributed import DaskCLGC
from sparse_clgc.estimators import Classifier
from sparse_clgc.runtime.parameters import PARAMETERS

HEAD = """# Python reference

Made from the docstrings by `python docs/make_reference.py`. These names are public, and no others.
[Using it from Python](python.md) has the rules that they share.

## Parameters

Each estimator takes those that mean something for it, by keyword. The command has each as an option
with dashes.

| Parameter | Default | Meaning |
|---|---|---|"""


def text(thing: object) -> str:
    """Its docstring as Markdown, without the examples."""
    doc = re.sub(r"\n+>>>.*?(?=\n\n|\Z)", "", inspect.getdoc(thing) or "", flags=re.DOTALL)
    prose, *sections = re.split(r"\n\n(?:Parameters|Attributes)\n-+\n", doc.replace("``", "`"))
    items = re.findall(r"^(\S.*?)(?: : .*)?((?:\n    .*)*)$", "\n".join(sections), re.MULTILINE)
    listed = [
        f"- `{name}` {' '.join(more.split())}".strip()
        for name, more in items
        if name not in PARAMETERS
    ]
    return "\n\n".join(filter(None, [prose, "\n".join(listed)]))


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
    returned = "\n".join(f"- `.{x}` {note}".strip() for x, note in fields if x[0] != "_")
    return "\n\n".join(filter(None, [f"### {name}", f"`{name}({listed})`", text(thing), returned]))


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
    public |= {f"plot.{name}": getattr(plot, name) for name in plot.__all__}
    for name, thing in (public | {"distributed.DaskCLGC": DaskCLGC}).items():
        if name == "InputError":
            parts += [f"### {name}", text(thing)]
            continue
        parts.append(entry(name, thing))
        if name in ("Graph", "GraphRegressor", "MultiLabelCLGC"):
            parts += [x for x in methods(thing) if name == "Graph" or ".fit(" in x]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(make_page(), encoding="utf-8")

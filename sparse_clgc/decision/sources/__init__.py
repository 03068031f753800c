"""The sources beside the method's own solve. A new one is added in `gather_sources`."""

from ..examples import Examples
from ..pool import Source
from .forest import Forest as Forest, fit_forest
from .kernel import KernelModel as KernelModel, KernelRidge
from .linear import LinearModel as LinearModel, fit_linear
from .network import count_neighbours

# These need no graph, and so can answer for new rows and for unreached ones.
BY_FEATURES = ("kernel", "linear", "forest", "guesses by features")
# Trees and links need this many examples, and this many for each class.
_MANY, _MANY_A_CLASS = 20, 6
# Each source's weight against the others, before any label is held out.
PRIORS = {
    "kernel": 1.0,
    "linear": 0.2,
    "forest": 0.5,
    "neighbours": 2.0,
    "links": 1.0,
    "averaged features": 2.0,
    "features by hop": 2.0,
}


def gather_sources(
    examples: Examples, kernel: KernelRidge | None, has_columns: bool
) -> dict[str, Source]:
    """All that apply. `has_columns` says that the coordinates are X's columns, and no mixtures."""
    rows, (count, width) = examples.rows, examples.targets.shape
    sources, are_many = {}, count >= max(_MANY, _MANY_A_CLASS * width)
    if kernel:
        sources["kernel"] = kernel.source(examples)
        sources["linear"] = fit_linear(examples, "coordinates")
        if has_columns and are_many:
            sources["forest"] = fit_forest(examples)
    if rows.linked_labels.size:
        sources["neighbours"] = count_neighbours(examples)
        if are_many:
            sources["links"] = fit_linear(examples, "linked_labels")
    if rows.two_hops.size:
        sources["averaged features"] = fit_linear(examples, "two_hops")
        sources["features by hop"] = fit_linear(examples, "coordinates", "one_hop", "two_hops")
    return {name: sources[name]._replace(prior=PRIORS[name]) for name in PRIORS if name in sources}

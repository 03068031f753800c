"""The sources beside the graph's own. A new one is added in `gather_sources`."""

from ..examples import Examples
from ..stacker import Source
from .forest import fit_forest
from .kernel import KernelRidge
from .linear import fit_linear
from .network import count_neighbours

# Each source's weight against the others, before any label is held out.
PRIORS = {
    "kernel": 1.0,
    "linear": 0.2,
    "forest": 1.0,
    "neighbours": 2.0,
    "links": 1.0,
    "averaged features": 2.0,
    "features by hop": 2.0,
    "guesses near by": 1.0,
    "guesses by features": 1.0,
    "prototypes": 2.0,
}
# These say nothing of a row that has no edges to labelled rows.
NEED_GRAPH = ("graph", "neighbours", "links", "averaged features", "features by hop")
# A new row may come without these kinds of input, and then lacks these sources.
LACKED_SOURCES = {
    "guesses": ("guesses",),
    "attributes": (
        "kernel", "linear", "forest", "averaged features", "features by hop", "guesses by features",
    ),
}  # fmt: skip
# Trees and links need this many examples, and this many for each class.
_FEWEST_EXAMPLES, _FEWEST_A_CLASS = 20, 6


def gather_sources(
    examples: Examples, kernel: KernelRidge | None, has_columns: bool, n_rows: int
) -> dict[str, Source]:
    """Fit all sources that learn from the examples and apply to a fit of `n_rows`.

    `has_columns` says that the coordinates are X's own columns, and no mixtures of them.
    """
    rows, (count, width) = examples.rows, examples.targets.shape
    sources, are_many = {}, count >= max(_FEWEST_EXAMPLES, _FEWEST_A_CLASS * width)
    if kernel:
        sources["kernel"] = kernel.source(examples)
        sources["linear"] = fit_linear(
            examples, "features" if rows.has("features") else "coordinates"
        )
        if has_columns and are_many:
            sources["forest"] = fit_forest(examples, n_rows, sources["kernel"])
    if rows.has("linked_labels"):
        sources["neighbours"] = count_neighbours(examples)
        if are_many:
            sources["links"] = fit_linear(examples, "linked_labels")
    if rows.has("two_hops"):
        sources["averaged features"] = fit_linear(examples, "two_hops")
        sources["features by hop"] = fit_linear(examples, "coordinates", "one_hop", "two_hops")
    return {name: source._replace(prior=PRIORS[name]) for name, source in sources.items()}

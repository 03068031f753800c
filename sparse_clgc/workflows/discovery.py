"""Find groups of rows that look like a class that nobody has named."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.special import gammaincc

from ..core.options import COUNT
from ..core.runtime.arrays import Array, spaced, unit_rows
from ..model.fit import Fit
from .communities import nested_communities

if TYPE_CHECKING:
    from ..estimators import Classifier

N_EXAMPLES = 5
_FEWEST_ROWS = 10  # of a group
# A group has far fewer labels than expected if it has under this share of them.
_FAR_FEWER = 0.3
# It is then listed if chance would leave fewer than this many groups of its size as empty.
# A group with a high mean novelty needs less evidence.
_BY_CHANCE, _BY_CHANCE_IF_NOVEL, _NOVELTY = 0.02, 10.0, 0.8
# Without labels, a group is listed if it fits its nearest name less well than this, against the
# group that fits that name best, and if it has this share of an average class's rows.
_POOR_FIT, _CLASS_SHARE = 0.8, 0.1
_MOST_SAMPLED = 200_000  # rows, from which the groups' centres are worked out


@dataclass(frozen=True, eq=False)
class Group:
    """A group of similar rows that may be of a class of their own."""

    rows: Array  # their row numbers
    examples: Array  # a few typical ones, the most typical first
    guess: Any  # the class that most of them get today


def discover(model: "Classifier", n: int = 5) -> list[Group]:
    """Find groups of similar rows that hold far fewer labels than their size leads one to expect.

    To name a group, label its `examples` and call `refit`. With class names and hardly any
    labels, it finds the groups that fit no name well instead.

    Parameters
    ----------
    model : fitted estimator
    n : int, default=5
        The most groups to return.

    Returns
    -------
    list of Group
        The most surprising first. Each has `rows`, a few typical `examples`, and the class that
        it gets today as `guess`. The list is empty where the labels cover the data.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC
    >>> X, digit = load_digits(return_X_y=True)
    >>> y = np.where((np.arange(len(X)) % 9 == 0) & (digit != 7), digit, -1)
    >>> digit[discover(CLGC().fit(X, y))[0].examples].tolist()
    [7, 7, 7, 7, 7]
    """
    from ..estimators import open_classifier

    settings, fit = open_classifier(model)
    with settings.applied():
        return find_groups(fit, n)


def find_groups(fit: Fit, n: int) -> list[Group]:
    """Take the most surprising communities on any scale, of which no two overlap."""
    COUNT.check("n", n)
    weak, labels = fit.problem.weak, fit.problem.labels
    has_few_labels = len(labels.rows) < len(fit.classes)
    by_names = has_few_labels and weak is not None and len(weak.described) > 0
    levels = list(nested_communities(fit.problem.graph))
    surprises = _misfit_of_names(fit, levels) if by_names else _lack_of_labels(fit, levels)
    candidates = [
        (surprise[code], depth, code)
        for depth, (level, surprise) in enumerate(zip(levels, surprises))
        for code in np.flatnonzero((surprise > 0) & (np.bincount(level) >= _FEWEST_ROWS))
    ]
    groups: list[Group] = []
    taken: list[set[int]] = [set() for _ in levels]
    for _, depth, code in sorted(candidates, reverse=True):
        if len(groups) < n and code not in taken[depth]:
            rows = np.flatnonzero(levels[depth] == code)
            for level, codes in zip(levels, taken):
                codes.update(np.unique(level[rows]).tolist())
            guess = fit.classes.tolist()[np.bincount(fit.codes[rows]).argmax()]
            groups.append(Group(rows, _choose_examples(fit, rows), guess))
    return groups


def _lack_of_labels(fit: Fit, levels: list[Array]) -> Iterator[Array]:
    """Yield each community's surprise, which is 0 unless it is both short of labels and novel."""
    weak, is_labelled = fit.problem.weak, fit.problem.labels.mask
    if weak is not None and is_labelled.sum() < len(fit.classes):
        is_labelled = is_labelled | weak.votes.mask
    for level in levels:
        sizes, found = np.bincount(level), np.bincount(level, is_labelled)
        expected = sizes * is_labelled.mean()
        chance = gammaincc(found + 1, expected)  # Poisson's, of so few labels or fewer
        novelty = np.bincount(level, fit.novelty) / np.maximum(sizes - found, 1)
        limit = np.where(novelty > _NOVELTY, _BY_CHANCE_IF_NOVEL, _BY_CHANCE)
        is_listed = (found < _FAR_FEWER * expected) & (chance * len(level) / sizes < limit)
        # Novelty puts first the groups that the labels beside them reach least.
        # Where the chance is too small for a float, the larger group is the more surprising.
        yield is_listed * novelty**4 * (sizes * 1e-6 - np.log(np.maximum(chance, 1e-300)))


def _misfit_of_names(fit: Fit, levels: list[Array]) -> Iterator[Array]:
    """Yield how much worse each community fits its nearest name than the best one does."""
    graph, weak = fit.problem.graph, fit.problem.weak
    assert weak and graph.projection and graph.coordinates is not None
    names = unit_rows(graph.projection(weak.prototypes))
    rows = spaced(np.arange(graph.n_rows), _MOST_SAMPLED)
    sizes, ones = [np.bincount(level) for level in levels], np.ones(len(rows), np.float32)
    cosines, best = [], np.zeros(len(names))
    for level, size in zip(levels, sizes):
        members = sparse.csr_array((ones, (level[rows], rows)), (len(size), graph.n_rows))
        cosines.append(unit_rows(members @ graph.coordinates) @ names.T)
        best = np.maximum(best, cosines[-1][size >= _FEWEST_ROWS].max(axis=0, initial=0))
    for cosine, size in zip(cosines, sizes):
        fitting = (cosine / np.maximum(best, 1e-9)).max(axis=1)
        is_listed = (fitting < _POOR_FIT) & (size >= _CLASS_SHARE * graph.n_rows / len(fit.classes))
        yield is_listed * (1 - fitting) * size


def _choose_examples(fit: Fit, rows: Array) -> Array:
    """Choose unlabelled rows that are firmly tied to the rest of the group, and are no copies."""
    graph = fit.problem.graph
    is_member = np.zeros(graph.n_rows)
    is_member[graph.rank[rows]] = 1.0
    rows = rows[~fit.problem.labels.mask[rows]]
    rows = spaced(rows[np.unique(graph.originals[rows], return_index=True)[1]], 5000)
    edges = graph.weights[graph.rank[rows]]
    # An edge that leaves the group counts against a row.
    ties = edges @ (4 * is_member - 3)
    return rows[np.argsort(-ties, kind="stable")[:N_EXAMPLES]]

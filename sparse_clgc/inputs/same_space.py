"""Check by their statistics that a reference's cells and a query's are in one space."""

import numpy as np

from ..core.runtime.arrays import Array, Matrix, as_dense
from ..core.runtime.errors import InputError, warn

_SAMPLED_CELLS = 1000
_LARGEST_LOGARITHM = 25  # e²⁵ is far beyond any total to which cells are normalised
_FEWEST_GENES = 30  # below which their means may fail to correlate by chance
_SURELY_SEEN = 15  # a gene that is expected in this many cells is not missed by chance
_NORMALISE = "Normalise both alike, from their raw counts."


def comparable_genes(reference: Matrix, query: Matrix, are_numbered: bool) -> Array:
    """Return a mask of the genes that both sides measured, and check that their values compare.

    The two matrices have the same columns. `are_numbered` says that these have no real names.
    """
    sides = _sample(reference), _sample(query)
    kept = _find_measured(*sides)
    known, new = (X[:, kept] for X in sides)
    if _are_counts(known) != _are_counts(new):
        raise InputError(f"Only one of the two holds raw counts. {_NORMALISE}")
    for side, own, other in (("reference", known, new), ("query", new, known)):
        if _is_centred(own) and other.min() >= 0 and len(other) >= _SURELY_SEEN:
            raise InputError(f"Only the {side} has been scaled or centred by gene. {_NORMALISE}")
    if all(_has_zero_means(X, 0.02) for X in (reference, query)):
        warn(
            "Each of the two has been scaled by gene on its own, which shifts them apart unless "
            "they hold the same mix of cells. Use the values from before scaling."
        )
    elif min(known.min(), new.min()) >= 0:
        _check_levels(known, new)
        _check_profiles(known, new, are_numbered)
    return kept


def check_embeddings_alike(reference: Matrix, query: Matrix, key: str) -> None:
    """Refuse or warn of two embeddings, such as principal components, that were made apart."""
    cure = "Embed both together, or project the query with the reference's axes; or compare X."
    if reference.shape[1] != query.shape[1]:
        raise InputError(
            f"obsm[{key!r}] has {reference.shape[1]:,} columns in the reference and "
            f"{query.shape[1]:,} in the query, so they are not one space. {cure}"
        )
    known, new = _sample(reference), _sample(query)
    # The parts of one embedding have means of their own, which are not both exactly zero.
    if all(_has_zero_means(X, 1e-3) for X in (reference, query)):
        found = f"obsm[{key!r}] is centred on each side, as when each has a PCA of its own."
        if _are_uncorrelated(reference) and _are_uncorrelated(query):
            raise InputError(f"{found} Those are unrelated spaces. {cure}")
        warn(f"{found} They may be unrelated spaces. {cure}")
    elif (ratio := _ratio(*(np.sqrt(np.square(X).mean()) for X in (known, new)))) > 4:
        warn(f"The scales of obsm[{key!r}] differ by a factor of {ratio:,.0f}. {cure}")


def _find_measured(known: Array, new: Array) -> Array:
    """Leave out the genes that one side has only as zeros, if too many of them are common."""
    kept = np.ones(known.shape[1], bool)
    for side, own, other in (("reference", known, new), ("query", new, known)):
        is_zero = ~own.any(axis=0)
        is_expected = (other != 0).mean(axis=0) * len(own) >= _SURELY_SEEN
        # A few such genes are the markers of a cell type that this side lacks.
        if (is_zero & is_expected).sum() > max(0.05 * is_expected.sum(), 2):
            kept &= ~is_zero
            warn(
                f"{is_zero.sum():,} genes are zero throughout the {side}, as when missing genes "
                "are filled with zeros. They are left out of the comparison."
            )
    if not kept.any():
        raise InputError("Every shared gene is zero throughout one of the two. Check their X.")
    return kept


def _check_levels(known: Array, new: Array) -> None:
    """Compare the cells' largest values and their totals, which normalising sets."""
    peaks = [float(np.median(X.max(axis=1))) for X in (known, new)]
    are_logarithms = [X.max() < _LARGEST_LOGARITHM for X in (known, new)]
    if are_logarithms[0] != are_logarithms[1] and _ratio(*peaks) > 3 and not _are_counts(known):
        raise InputError(
            f"A cell's largest value is about {peaks[0]:.3g} in the reference and {peaks[1]:.3g} "
            f"in the query, so the {'query' if are_logarithms[0] else 'reference'} probably lacks "
            f"the logarithm. {_NORMALISE}"
        )
    # Measurements without zeros are no gene counts, and so no logarithms of counts.
    undo = np.expm1 if all(are_logarithms) and not (known.all() or new.all()) else np.asarray
    totals = [float(np.median(undo(X).sum(axis=1))) for X in (known, new)]
    if _ratio(*totals) > 2:
        warn(
            f"A cell's total is about {totals[0]:,.0f} in the reference and {totals[1]:,.0f} in "
            f"the query, as after another total or another logarithm. {_NORMALISE}"
        )


def _check_profiles(known: Array, new: Array, are_numbered: bool) -> None:
    """Compare the genes' means, whose ranks are much the same in any two samples of cells."""
    means = [X.mean(axis=0) for X in (known, new)]
    if known.shape[1] < _FEWEST_GENES or min(map(np.ptp, means)) == 0:
        return
    ranks = [np.searchsorted(np.sort(x), x) for x in means]
    if (correlation := np.corrcoef(ranks)[0, 1]) < 0.3:
        cause = "only number the genes" if are_numbered else "may not name the same genes"
        warn(
            f"The genes' means hardly agree between the two (rank correlation {correlation:.2f}). "
            f"The var_names {cause}, or one side was scaled by gene. Check both."
        )


def _sample(X: Matrix) -> Array:
    rows = np.random.default_rng(0).permutation(X.shape[0])[:_SAMPLED_CELLS]
    return np.asarray(as_dense(X[np.sort(rows)]), np.float32)


def _are_counts(X: Array) -> bool:
    return bool((np.round(X) == X).all())


def _is_centred(X: Array) -> bool:
    """Tell whether most genes have negative values."""
    return bool((X.min(axis=0) < 0).mean() > 0.5)


def _has_zero_means(X: Matrix, tolerance: float) -> bool:
    """Tell whether nearly every column's mean is zero, within this share of its deviation."""
    means, deviations = np.abs(np.asarray(X.mean(axis=0)).ravel()), _sample(X).std(axis=0)
    varies = deviations > 0
    # In a large sample, means are small by chance too.
    limit = min(tolerance, 0.5 / np.sqrt(X.shape[0])) * deviations[varies]
    return bool(varies.any() and (means[varies] <= limit).mean() > 0.9)


def _are_uncorrelated(X: Matrix) -> bool:
    leading = as_dense(X[:, :10])
    correlations = np.corrcoef(leading[:, np.ptp(leading, axis=0) > 0], rowvar=False)
    return bool(np.abs(np.triu(np.atleast_2d(correlations), 1)).max(initial=0) < 0.01)


def _ratio(first: float, second: float) -> float:
    """Divide the larger by the smaller. Nothing can be said of a zero, which gives 1."""
    return max(first, second) / min(first, second) if min(first, second) > 0 else 1.0

"""How far the trusted labels bear out the scores of guesses or prototypes."""

import numpy as np
from scipy.special import expit

from ...core.runtime.arrays import Array
from ...inputs.labels import Labels
from .probabilities import as_probabilities, margin_unit, winners

# The odds, before any label is seen, that weak labels are of use.
PRIOR_ODDS = 20.0
# Useful scores are taken to give a row of the mean margin these log-odds over all other classes,
# and to be no better than chance in this share of the rows.
_LOG_ODDS, _BLUNDERS = 3.0, 0.3


def measure_trust(scores: Array, trusted: Labels) -> Array:
    """Return, for each class, the chance that the scores are of use where they name that class.

    Each trusted label is evidence between two hypotheses: that the scores are of use, and that
    they are no better than chance. A row in which the scores are unsure is little evidence, so
    labels that were picked for being hard do no harm. All labels speak for the scores as a whole.
    Those that are of a class, or are given that class by the scores, speak for that class.
    """
    n_classes, own = scores.shape[1], scores[trusted.rows]
    sharpness = (_LOG_ODDS + np.log(n_classes - 1)) * margin_unit(scores)
    chances = as_probabilities(sharpness * own.astype(np.float64))
    of_label = trusted.shares.multiply(chances).sum(axis=1)
    weights = trusted.relative_weights.clip(max=1)
    evidence = weights * np.log(_BLUNDERS + (1 - _BLUNDERS) * n_classes * of_label)
    by_class = np.bincount(trusted.codes, evidence, n_classes).astype(np.float64)
    named = winners(own)
    is_other = (named >= 0) & (named != trusted.codes)
    by_class += np.bincount(named[is_other], evidence[is_other], n_classes)
    return expit(np.log(PRIOR_ODDS) + evidence.sum()) * expit(np.log(PRIOR_ODDS) + by_class)

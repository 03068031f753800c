"""The decision rules. Each turns the influence U of the labels into votes, in place."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from ..labels import labels_per_class
from ..system import Array
from .balance import label_count_factors, log_shares, prior_offsets
from .confidence import Setting, margins, with_confidence
from .kernels import top_two
from .table import Part, Table

_TINY = 1e-290
# A row of usual spread has its votes this many units of log-odds per standard deviation apart.
_SHARPNESS = 1.5
# With less than this share of the mean influence, Eq. 8 follows the class totals and no label.
_FAINT = 1e-4


def decide(
    table: Table, decision: str, prior: Array, label_counts: Array, own_profile: bool
) -> dict[str, Any]:
    """Leave probabilities in the table's `values`, fill its confidence, and report."""
    rule = decision
    if decision == "auto":
        rule = "balanced" if np.allclose(prior, prior[0]) else "scaled"
    mass, size, profile, n_reached = totals(table.each(_mass))
    if rule == "argmax":
        table.each(partial(_from_scores, size / n_reached))
    elif rule == "scaled":
        offsets = prior_offsets(np.vstack(table.each(_sampled_logs)), prior)
        table.each(partial(_rescale, offsets))
    else:
        factors = label_count_factors(np.vstack(table.each(_sampled_values)), mass, label_counts)
        # With the method's own v, the correction is Eq. 8's and can be trusted much further.
        slack = 0.1 if own_profile else 1.0
        table.each(partial(_remove_background, factors, factors * mass / (profile or 1), slack))

    spreads = np.vstack(table.each(_sampled_values)).std(axis=1)
    table.each(partial(_to_votes, _SHARPNESS / max(np.median(spreads), 1e-9)))
    if decision == "auto":
        table.smooth()

    margin, strength = map(np.concatenate, zip(*table.each(_sampled_margins)))
    setting = Setting(
        len(prior),
        labels_per_class(label_counts),
        rule == "scaled",
        np.median(strength),
        np.quantile(margin, 0.1),
    )
    undecided, counts = totals(table.each(partial(_conclude, setting, prior)))
    return {
        "decision": rule + ", smoothed" * (decision == "auto"),
        "class_prior": prior.tolist(),
        "class_shares": (counts / counts.sum()).tolist(),
        "undecided": undecided,
    }


def totals(results: list[Any]) -> list[Any]:
    """Add up the tuples that the parts returned, place by place."""
    return [sum(values) for values in zip(*results)]


def _mass(part: Part) -> tuple[Array, float, float, int]:
    if not part.reached.all():
        part.values[~part.reached] = 0.0
    sizes = np.abs(part.values)
    part.strength[:] = sizes @ np.ones(sizes.shape[1]) + _TINY
    # In a row that is all error, the margin can exceed the error of any one entry.
    part.undecided[:] = top_two(sizes)[1] <= 2 * part.noise
    mass = np.ones(len(part.values)) @ part.values
    return mass, part.strength.sum(), part.profile[part.reached].sum(), int(part.reached.sum())


def _sampled_values(part: Part) -> Array:
    return part.values[part.sampled]


def _sampled_logs(part: Part) -> Array:
    logs = log_shares(part.values[part.sampled], part.strength[part.sampled])
    _, here, among_labels = np.intersect1d(part.sampled, part.known, True, return_indices=True)
    logs[here, part.shares[among_labels].argmax(axis=1) if len(here) else here] += 100
    return logs


def _sampled_margins(part: Part) -> tuple[Array, Array]:
    return margins(*top_two(_sampled_values(part))[1:]), part.strength[part.sampled]


def _from_scores(mean_strength: float, part: Part) -> None:
    """The paper's rule. Where the class totals outweigh the labels, the votes are nearly level."""
    assert part.scores is not None
    ones = np.ones(part.values.shape[1])
    correction = part.scores - part.values
    correction -= (correction @ ones / len(ones))[:, None]
    outweighed = np.abs(correction) @ ones / part.strength
    lead = part.scores - top_two(part.scores)[1][:, None]
    size = np.maximum(part.strength, -lead @ ones / len(ones))
    part.values[:] = lead / (size * np.clip(outweighed, 1, 1e4))[:, None]
    part.undecided[:] |= part.strength < _FAINT * mean_strength * (outweighed > 1)
    part.noise[:] = np.where(part.strength > part.noise, part.noise / size, np.inf)
    part.noise[:] /= np.clip(outweighed, 1, 1e4)


def _rescale(offsets: Array, part: Part) -> None:
    part.values[:] = softmax(log_shares(part.values, part.strength) + offsets, axis=1)
    part.noise[:] /= part.strength


def _remove_background(factors: Array, background: Array, slack: float, part: Part) -> None:
    """Eq. 8's correction for a uniform ω, but at most the row's own influence over `slack`.

    Far from the labels, the full correction would outweigh them.
    """
    values = part.values
    values *= factors
    part.strength[:] = np.abs(values) @ np.ones(len(factors)) + _TINY
    values /= part.strength[:, None]
    full = np.abs(part.profile) * np.abs(background).sum()
    values -= np.outer(part.profile / np.maximum(part.strength, slack * full), background)
    part.noise[:] /= part.strength


def _to_votes(sharpness: float, part: Part) -> None:
    _, first, second = top_two(part.values)
    part.undecided[:] |= first - second <= part.noise
    part.undecided[:] &= part.reached
    part.undecided[part.known] = False
    votes = part.values - first[:, None]
    votes *= sharpness
    np.exp(np.maximum(votes, -60, out=votes), out=votes)
    np.divide(votes, (votes @ np.ones(votes.shape[1]))[:, None], out=part.values)
    part.keep_labels()


def _conclude(setting: Setting, prior: Array, part: Part) -> tuple[int, Array]:
    votes = part.values
    votes /= (votes @ np.ones(len(prior)))[:, None]
    best, first, second = top_two(votes)
    confidence = setting.confidence(margins(first, second), part.strength)
    # Just above chance, so that the largest probability still names the class.
    confidence[part.undecided | ~part.reached] = (1 + 1e-6) / len(prior)
    with_confidence(votes, best, first, confidence)
    if part.scores is None:
        votes[~part.reached] = prior
    part.keep_labels()
    best, part.confidence[:], _ = top_two(votes)
    part.confidence[~part.reached] = 0.0
    return int(part.undecided.sum()), np.bincount(best, minlength=len(prior))

"""Merge the labels of equal rows before the solve, so that repeating a row is no evidence."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from ...core.runtime.arrays import Array
from ...inputs.labels import Labels
from .rows import RowBlock
from .store import RowStore, fetch, identity

# A label with less than this share of the largest weight in its class counts for nothing.
_NEGLIGIBLE = 1e-4
_TIE_BREAK = 1e-3


def count_votes(store: RowStore, labels: Labels) -> Labels:
    """Add up the labels of each group of equal rows, under the key of the group's first row.

    The `shares` of the result are sums of relative weights, and so need not add up to 1.
    """
    keys, group = np.unique_inverse(fetch(store, labels.rows, identity).originals)
    entries = labels.relative_weights, (group, np.arange(len(group)))
    grouping = sparse.csr_array(entries, (len(keys), len(group)))
    return replace(labels, rows=keys, shares=grouping @ labels.shares)


def merge_copies(store: RowStore, labels: Labels) -> Labels:
    """Return the labels for the solve: one for each group of equal rows, on the group's last row.

    A group's first row is its hub in the graph, where a label would reach farther than on any
    other. Returns `labels` itself if nothing changes.
    """
    kept = _without_negligible(labels)
    originals = fetch(store, kept.rows, identity).originals
    groups, group = np.unique_inverse(originals)
    last = np.max(store.select(partial(_find_last_rows, groups)), axis=0)
    if np.array_equal(last[group], kept.rows):
        return kept
    order, votes = np.argsort(last), count_votes(store, kept).shares
    # Where copies differ in class, a tie must be settled in a way that the names do not touch.
    turns = np.sqrt(fetch(store, groups, identity).random_rank.astype(float)) @ votes
    votes = votes * (1 + _TIE_BREAK * turns / (turns.max() or 1.0))
    shares = sparse.csr_array(votes / votes.sum(axis=1)[:, None])[order]
    weights = kept.sample_weight
    if weights is not None:
        heaviest = np.zeros(len(groups))
        np.maximum.at(heaviest, group, kept.weights)
        weights = weights.copy()
        weights[last] = heaviest
    return replace(kept, rows=last[order], shares=shares, sample_weight=weights)


def _without_negligible(labels: Labels) -> Labels:
    largest = np.zeros(len(labels.classes))
    np.maximum.at(largest, labels.codes, labels.weights)
    is_kept = labels.weights > _NEGLIGIBLE * largest[labels.codes]
    return labels if is_kept.all() else labels.only(is_kept)


def _find_last_rows(groups: Array, rows: RowBlock) -> Array:
    """Return the largest key in each of these groups, or -1 if the block has none of its rows."""
    members = np.flatnonzero(np.isin(rows.originals, groups))
    last = np.full(len(groups), -1, np.int64)
    np.maximum.at(last, np.searchsorted(groups, rows.originals[members]), rows.keys[members])
    return last

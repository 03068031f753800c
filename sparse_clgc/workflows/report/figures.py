"""The page's map: which rows it shows, where they lie, and where the classes' names fit."""

from typing import NamedTuple

import numpy as np

from ...core.operators import diffusion_embedding
from ...core.runtime.arrays import Array
from ...model.fit import Fit
from ...model.results import GIVEN, INFERRED, Result
from ...model.stacking.examples import rank_in_class
from ..discovery import Group
from .class_summaries import ClassSummary
from .row_notes import DOUBTFUL_UNDER, shortened

_WIDTH, _HEIGHT, _MARGIN = 720, 540, 20
_MAPPED_ROWS, _MOST_CAPTIONS = 1500, 100
# The map has at least so many rows of each class, and of each group and status.
_ROWS_OF_A_CLASS, _ROWS_OF_A_KIND = 2, 15
# Half the size of a caption's letter, and the room that a caption leaves around itself.
_HALF_LETTER, _CLEARANCE = np.array([3.0, 6.0]), 3.0
# A caption tries twelve directions from its class, at each of these distances.
_DIRECTIONS = np.exp(2j * np.pi * np.arange(12) / 12).view(float).reshape(-1, 2)
_DISTANCES = (6, 14, 24, 36)


class Dot(NamedTuple):
    """One row on the map."""

    row: int
    x: float
    y: float
    colour: str
    tags: list[str]  # the choices that light it up, such as "class-3" and "doubtful"


class Caption(NamedTuple):
    """A class's name on the map, with a line to the middle of its dots."""

    code: int
    text: str
    centre: Array
    half_size: Array
    target: Array


class RowMap(NamedTuple):
    """All that the map shows."""

    dots: list[Dot]
    captions: list[Caption]
    tags: set[str]  # those that some dot has
    width: int = _WIDTH
    height: int = _HEIGHT


def map_rows(fit: Fit, rows: Array) -> Array:
    """Return two coordinates a row: the features if there are two, and else by t-SNE."""
    features = fit.problem.features
    if isinstance(features, np.ndarray) and features.shape[1] == 2:
        return features[rows]
    from sklearn.manifold import TSNE

    points = diffusion_embedding(fit.problem.graph, 1 + 10 * (fit.resolved.eta - 1), rows, 0)
    if (coordinates := fit.problem.graph.coordinates) is not None:
        # The graph alone would scatter its islands, and the features say where they belong.
        points = np.hstack([points, 1.5 * coordinates[rows]])
    method = TSNE(perplexity=min(40, len(rows) / 2), max_iter=500, random_state=0)
    return method.fit_transform(points)


def draw_map(fit: Fit, result: Result, listed: list[ClassSummary], groups: list[Group]) -> RowMap:
    """Place a sample of the rows within the picture, and the `listed` classes' names among them."""
    is_given = result.statuses == GIVEN
    codes = np.where(fit.answered | is_given, result.guesses, -1)
    kinds = {
        "given": is_given,
        "doubtful": fit.answered & ~is_given & (result.confidence < DOUBTFUL_UNDER),
        "unlabelled": result.statuses > INFERRED,
        "unreached": codes < 0,
    }
    for number, group in enumerate(groups, 1):
        kinds[f"group-{number}"] = np.bincount(group.rows, minlength=len(codes)) > 0
    rows = _sample_rows(codes, [summary.code for summary in listed], list(kinds.values()))
    points = _fit_into_picture(map_rows(fit, rows).astype(float))

    colours = {summary.code: summary.colour for summary in listed}
    dots = []
    for row, (x, y), code in zip(rows.tolist(), points.tolist(), codes[rows].tolist()):
        tags = [kind for kind, is_of_kind in kinds.items() if is_of_kind[row]]
        if code >= 0:
            tags.append(f"class-{code}")
        dots.append(Dot(row, x, y, colours.get(code, "#999999"), tags))
    captions = _place_captions(listed[:_MOST_CAPTIONS], codes[rows], points)
    return RowMap(dots, captions, {tag for dot in dots for tag in dot.tags})


def _sample_rows(codes: Array, listed: list[int], kinds: list[Array]) -> Array:
    """Draw random rows, with some of each listed class and each kind, however rare those are."""
    order = np.random.default_rng(0).permutation(len(codes))
    rank = rank_in_class(codes[order], np.arange(len(codes)))
    is_needed = (rank < _ROWS_OF_A_CLASS) & np.isin(codes[order], listed)
    for is_of_kind in kinds:
        is_needed[np.flatnonzero(is_of_kind[order])[:_ROWS_OF_A_KIND]] = True
    return np.sort(np.concatenate([order[is_needed], order[~is_needed]])[:_MAPPED_ROWS])


def _fit_into_picture(points: Array) -> Array:
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    inside = ((points - low) / np.where(high > low, high - low, 1)).clip(0, 1)
    return _MARGIN + inside * [_WIDTH - 2 * _MARGIN, _HEIGHT - 2 * _MARGIN]


def _place_captions(classes: list[ClassSummary], codes: Array, points: Array) -> list[Caption]:
    """Name each class beside its most central dot, if there is room."""
    captions: list[Caption] = []
    for summary in classes:
        own = points[codes == summary.code]
        if summary.is_new or not len(own):
            continue
        text = shortened(summary.name, 26)
        # The letters of East Asian scripts, and emoji, are twice as wide as others.
        n_letters = sum(2 if ord(letter) >= 0x2E80 else 1 for letter in text)
        half_size = _HALF_LETTER * [n_letters, 1]
        target = own[np.abs(own[:, None] - own).sum(axis=(1, 2)).argmin()]
        places = (target + way * (half_size + gap) for gap in _DISTANCES for way in _DIRECTIONS)
        centre = next((x for x in places if _is_free(x, half_size, points, captions)), None)
        if centre is not None:
            captions.append(Caption(summary.code, text, centre, half_size, target))
    return captions


def _is_free(centre: Array, half_size: Array, points: Array, captions: list[Caption]) -> bool:
    """Tell whether a box lies within the picture, and covers no dot and no caption."""
    reach = half_size + _CLEARANCE
    if (centre < reach).any() or (centre + reach > [_WIDTH, _HEIGHT]).any():
        return False
    if (np.abs(points - centre) < reach).all(axis=1).any():
        return False
    return not any((np.abs(x.centre - centre) < reach + x.half_size).all() for x in captions)

"""A random forest (Breiman, 2001), which ignores a table's scales and its idle columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ....core.runtime.arrays import Array, inverse_permutation
from ....core.runtime.jit import kernel
from ....core.runtime.threads import over_rows, over_slices
from ..examples import Examples
from ..rows import RowBlock
from ..stacker import Source

# More trees are more accurate. To bound the time, trees times rows stays near `_MOST_WORK`.
# A forest that beats its rival is worth more time, and gets at least half of `_MOST_TREES`.
_FEWEST_TREES, _MOST_TREES, _MOST_WORK = 25, 200, 20_000_000
_ROWS_AN_EXAMPLE = 40  # to learn from an example takes as long as to score this many rows
_MOST_CELLS = 200_000  # of the targets, which each tree's size follows
_LANES = 16  # rows that walk down a tree side by side, so that no step waits for the last


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A leaf is its own child."""

    roots: Array
    columns: Array
    thresholds: Array
    children: Array  # nodes × 2
    values: sparse.csr_array  # nodes × targets

    def __call__(self, rows: RowBlock) -> Array:
        scores = np.zeros((len(rows), self.values.shape[1]), np.float32)
        points = np.ascontiguousarray(rows.coordinates, np.float32)
        nodes = self.roots, self.columns, self.thresholds, self.children
        values = self.values.indptr, self.values.indices, self.values.data
        over_rows(_add_leaves, len(rows), scores, points, *nodes, *values, grain=1024)
        return scores

    def for_classes(self, classes: Array) -> "Forest":
        return replace(self, values=self.values[:, classes])


def fit_forest(examples: Examples, n_rows: int, rival: Source) -> Source:
    """Grow the trees that a fit of `n_rows` can afford, and more if they beat the `rival`."""

    def error(source: Source) -> float:
        return float(np.sum((source.held_out - examples.targets)[:count] ** 2))

    count = min(len(examples.targets), _MOST_CELLS // examples.targets.shape[1])
    affordable = _MOST_WORK // (n_rows + _ROWS_AN_EXAMPLE * count)
    n_trees = int(np.clip(affordable, _FEWEST_TREES, _MOST_TREES))
    forest = grow_forest(examples, count, n_trees)
    if n_trees < _MOST_TREES // 2 and error(forest) < error(rival):
        return grow_forest(examples, count, _MOST_TREES // 2)
    return forest


def grow_forest(examples: Examples, count: int, n_trees: int) -> Source:
    """Grow trees on the first `count` examples.

    An example's held-out scores are those of the trees that did not draw it.
    """
    from sklearn.tree import DecisionTreeRegressor

    some, width = examples.first(count), examples.targets.shape[1]
    # Rounding settles ties between splits, so the columns go in an order that ignores their names.
    order = np.lexsort(some.targets[::-1])
    targets = some.targets[:, order].astype(np.float64)
    points = np.ascontiguousarray(some.rows.coordinates, np.float32)
    # Each tree draws the examples with replacement, as often as their weights say.
    chances = some.weights.clip(max=1) / some.weights.clip(max=1).sum()
    drawn = np.random.default_rng(0).multinomial(count, chances, n_trees).astype(np.float64)

    # scikit-learn's own forest would do, but its threads overwrite the caller's warning filters.
    def grow(one: slice) -> Any:
        tried = "sqrt" if width > 1 else 0.5
        tree = DecisionTreeRegressor(max_features=tried, random_state=one.start)
        return tree.fit(points, targets, drawn[one.start], check_input=False).tree_

    trees, back = over_slices(grow, n_trees, 1, 1), inverse_permutation(order)
    out_of_bag = np.zeros(targets.shape)
    for tree, is_out in zip(trees, drawn == 0):
        out_of_bag[is_out] += tree.predict(points[is_out]).reshape(-1, width)
    out_of_bag /= np.maximum((drawn == 0).sum(axis=0), 1)[:, None]
    roots = np.cumsum([0] + [tree.node_count for tree in trees])
    children, values = [], []
    for root, tree in zip(roots, trees):
        is_leaf = tree.children_left[:, None] < 0
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(is_leaf, np.arange(tree.node_count)[:, None], pairs))
        values.append(
            sparse.csr_array(is_leaf * tree.value[:, back, 0] / n_trees, dtype=np.float32)
        )
    model = Forest(
        roots[:-1].astype(np.uint32),
        np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.uint32),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        np.concatenate(children).astype(np.uint32),
        sparse.csr_array(sparse.vstack(values)),
    )
    return Source(model, np.vstack([out_of_bag[:, back], model(examples.rows[count:])]))


@kernel
def _add_leaves(
    scores: Array, points: Array, roots: Array, columns: Array, thresholds: Array, children: Array,
    indptr: Array, indices: Array, data: Array, start: int, stop: int,
) -> None:  # fmt: skip
    nodes = np.empty(_LANES, np.uint32)
    # A block of rows stays in cache for all trees, and a tree for the whole block.
    for block in range(start, stop, 128 * _LANES):
        for root in roots:
            for first in range(block, min(block + 128 * _LANES, stop), _LANES):
                count, moved = min(_LANES, stop - first), True
                for lane in range(count):
                    nodes[lane] = root
                while moved:
                    moved = False
                    for lane in range(count):
                        node = nodes[lane]
                        is_right = points[np.uint64(first + lane), columns[node]] > thresholds[node]
                        nodes[lane] = children[node, np.uint32(is_right)]
                        moved |= nodes[lane] != node
                for lane in range(count):
                    for entry in range(indptr[nodes[lane]], indptr[nodes[lane] + 1]):
                        scores[first + lane, indices[entry]] += data[entry]

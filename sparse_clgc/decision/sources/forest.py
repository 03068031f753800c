"""A random forest (Breiman, 2001), which ignores a table's scales and its idle columns."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...runtime.arrays import Array, inverse_permutation
from ...runtime.jit import kernel
from ...runtime.threads import over_rows, thread_count
from ..examples import Examples
from ..pool import Source
from ..rows import Part

_N_TREES = 100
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

    def __call__(self, part: Part) -> Array:
        scores = np.zeros((len(part), self.values.shape[1]), np.float32)
        points = np.ascontiguousarray(part.coordinates, np.float32)
        nodes = self.roots, self.columns, self.thresholds, self.children
        values = self.values.indptr, self.values.indices, self.values.data
        over_rows(_add_leaves, len(part), scores, points, *nodes, *values, grain=1024)
        return scores


def fit_forest(examples: Examples) -> Source:
    """The held-out scores are those of the trees that did not draw the example."""
    from sklearn.ensemble import RandomForestRegressor

    width = examples.targets.shape[1]
    some = examples.first(_MOST_CELLS // width)
    # Rounding settles ties between splits, so the columns go in an order that ignores their names.
    order = np.argsort(some.targets.argmax(axis=0), kind="stable")
    targets = some.targets[:, order]
    forest = RandomForestRegressor(
        _N_TREES,
        max_features="sqrt" if width > 1 else 0.5,
        oob_score=True,
        random_state=0,
        n_jobs=thread_count(),
    )
    forest.fit(some.rows.coordinates, targets if width > 1 else targets[:, 0])
    trees, back = [tree.tree_ for tree in forest.estimators_], inverse_permutation(order)
    roots = np.cumsum([0] + [tree.node_count for tree in trees])
    children, values = [], []
    for root, tree in zip(roots, trees):
        is_leaf = tree.children_left[:, None] < 0
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(is_leaf, np.arange(tree.node_count)[:, None], pairs))
        values.append(
            sparse.csr_array(is_leaf * tree.value[:, back, 0] / _N_TREES, dtype=np.float32)
        )
    model = Forest(
        roots[:-1].astype(np.uint32),
        np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.uint32),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        np.concatenate(children).astype(np.uint32),
        sparse.csr_array(sparse.vstack(values)),
    )
    out_of_bag = forest.oob_prediction_.reshape(-1, width)[:, back]
    return Source(model, np.vstack([out_of_bag, model(examples.rows[len(targets) :])]))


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

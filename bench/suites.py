"""The defaults on real data, beside what users would run without them.

The folder has `real/` (see real.py); `tables/`, of CSV files with a column `label`; and
`networks/`, of .npz files with `edges`, `y` and any attributes as the parts of a CSR matrix.
Every second set, in alphabetical order, took part in development. The others did not.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from accuracy_cases import calibration_error
from joblib import Parallel, delayed
from measure import row
from peers import logistic
from real import at_random, read
from scipy import sparse
from sklearn.datasets import load_digits, make_moons
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import OneHotEncoder, scale

from sparse_clgc import CLGC, build_graph
from sparse_clgc.cli.scaling import draw_labels

VECTORS = {
    "development": "adult clinc150 digits letter moons penguins shuttle spambase titanic zeisel",
    "unseen": "banking77 mammography pbmc satimage sms_spam sst2 trec",
}


class Data(NamedTuple):
    X: Any
    truth: np.ndarray  # -1 where nobody knows
    W: Any = None

    def fit(self, y: np.ndarray) -> CLGC:
        graph = None if self.W is None else build_graph(self.W, affinity="precomputed")
        model = CLGC(n_jobs=1)
        return model.fit(graph, y) if self.X is None else model.fit(self.X, y, graph=graph)

    def labels(self, draws: int) -> Iterator[tuple[str, np.ndarray]]:
        known = np.flatnonzero(self.truth >= 0)
        truth, shares = self.truth[known], np.bincount(self.truth[known]) / len(known)
        for seed in range(draws):
            ways = {"some at random": at_random(truth, seed)}
            if seed == 0 and not isinstance(self.X, np.ndarray):
                is_kept = np.random.default_rng(0).random(len(truth)) < 0.5
                ways["half"] = np.where(is_kept, truth, ways["some at random"])
            is_even = len(shares) > 2 or shares.min() > 0.3  # or equal labels would mislead
            if is_even and (self.X is None or isinstance(self.X, np.ndarray)):
                ways["5 a class"] = draw_labels(truth, 5, seed)
            for way, labels in ways.items():
                y = np.full(len(self.truth), -1)
                y[known] = labels
                yield way, y

    def scored(self, model: CLGC, y: np.ndarray) -> tuple[float, float]:
        rows = (y < 0) & (self.truth >= 0)
        right = (model.transduction_ == self.truth)[rows]
        return 100 * right.mean(), 100 * calibration_error(model.confidence_[rows], right)


def load(path: Path) -> Data:
    if path.stem == "digits":
        return Data(*load_digits(return_X_y=True))
    if path.stem == "moons":
        return Data(*make_moons(20_000, noise=0.1, random_state=0))
    if path.parent.name == "real":
        return Data(*read(path.parent, path.stem))
    if path.parent.name == "tables":
        table = pd.read_csv(path, low_memory=False)
        return Data(table, np.unique(table.pop("label"), return_inverse=True)[1])
    parts = np.load(path)
    truth, X = parts["y"].astype(int), None
    W = sparse.csr_array((np.ones(len(parts["edges"])), parts["edges"].T), (len(truth),) * 2)
    if "data" in parts:
        X = sparse.csr_array((parts["data"], parts["indices"], parts["indptr"]), parts["shape"])
    return Data(X, truth, W + W.T)


def find_sets(folder: Path, half: str) -> dict[str, list[Path]]:
    chosen = slice(int(half == "unseen"), None, 2)
    found = {name: sorted((folder / name).iterdir())[chosen] for name in ("tables", "networks")}
    return {"vectors": [folder / "real" / f"{x}.npz" for x in VECTORS[half].split()]} | found


def rival_features(data: Data) -> np.ndarray:
    """Tables are one-hot and standardised. Attributes stand beside their means over two hops."""
    if isinstance(data.X, np.ndarray):
        return data.X
    if data.W is None:
        numbers, text = data.X.select_dtypes("number"), data.X.select_dtypes(exclude="number")
        encoder = OneHotEncoder(max_categories=64, sparse_output=False)
        categories = (
            encoder.fit_transform(text.astype(str)) if text.size else np.empty((len(text), 0))
        )
        values = numbers.fillna(numbers.median()).to_numpy()
        return np.hstack([scale(values) if values.size else values, categories])
    X = data.W if data.X is None else data.X
    is_wide = X.shape[1] > 128
    X = (
        TruncatedSVD(128, random_state=0).fit_transform(TfidfTransformer().fit_transform(X))
        if is_wide
        else scale(X.toarray())
    )
    walk = data.W + sparse.eye_array(len(X))
    walk = sparse.diags_array(1 / walk.sum(axis=1)) @ walk
    hops = X, walk @ X, walk @ (walk @ X)
    return np.hstack([(hop - hop.mean(axis=0)) / hop.std() for hop in hops])


def measure(path: Path, draws: int) -> pd.DataFrame:
    warnings.simplefilter("ignore")
    data, records = load(path), []
    features = rival_features(data)
    for way, y in data.labels(draws):
        forest = RandomForestClassifier(random_state=0).fit(features[y >= 0], y[y >= 0])
        rivals = logistic(features, y), forest.predict(features)
        scores = [100 * np.mean((x == data.truth)[(y < 0) & (data.truth >= 0)]) for x in rivals]
        records.append([way, *data.scored(data.fit(y), y), *scores])
    columns = ["labels", "CLGC", "calibration error", "logistic", "forest"]
    return pd.DataFrame(records, columns=columns).groupby("labels").mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=VECTORS, default="unseen")
    parser.add_argument("--draws", type=int, default=3)
    args = parser.parse_args()
    for suite, paths in find_sets(args.folder, args.half).items():
        found = Parallel(-1)(delayed(measure)(path, args.draws) for path in paths)
        table = pd.concat(found, keys=[path.name.split(".")[0] for path in paths])
        row(suite, "labels", *table.columns)
        for case, figures in table.iterrows():
            row(*case, *(f"{figure:.1f}" for figure in figures))
        row("mean", "", *(f"{figure:.1f}" for figure in table.mean()))

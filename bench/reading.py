"""Reading a CSV file of 1,000,000 × 32, against the fit that follows."""

import tempfile
from pathlib import Path

import numpy as np
from measure import timed

from sparse_clgc import CLGC
from sparse_clgc.benchmark.cases import draw_labels, mixture
from sparse_clgc.benchmark.isolation import in_own_process, peak_bytes
from sparse_clgc.io.dataset import Request
from sparse_clgc.io.reading import read_dataset


def read(path: str) -> tuple[float, float]:
    before = peak_bytes()
    seconds, data = timed(lambda: read_dataset(path, Request(label_column="label")))
    return seconds, (peak_bytes() - before) / data.X.nbytes


if __name__ == "__main__":
    X, truth = mixture(1_000_000)
    y = draw_labels(truth, 5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        header = ",".join(["id", "label", *(f"x{column}" for column in range(32))])
        table = np.column_stack([np.arange(len(y)), y, X])
        np.savetxt(path, table, ["%d"] * 2 + ["%.9g"] * 32, ",", header=header, comments="")
        (seconds, memory), _ = in_own_process(read, str(path))
    CLGC(neighbors="approximate").fit(X[:20_000], draw_labels(truth[:20_000], 5))
    fit, _ = timed(lambda: CLGC().fit(X, y))
    print(f"read in {seconds:.1f} s and {memory:.2f} times the array's memory; fit in {fit:.1f} s")

"""Reading a CSV file of 1,000,000 × 32, and a million edges."""

import tempfile
from pathlib import Path

import numpy as np
from measure import row, timed

from sparse_clgc.cli.files.dataset import Request
from sparse_clgc.cli.files.reading import read_dataset
from sparse_clgc.cli.scaling import in_own_process


def read(path: Path, options: dict) -> float:
    """Seconds, with the late imports."""
    return timed(lambda: read_dataset(str(path), Request(**options)))[0]


def compare(title: str, path: Path, **options: object) -> None:
    seconds, peak = np.median([in_own_process(read, path, options) for _ in range(5)], axis=0)
    row(title, f"{seconds:.2f}", f"{peak / 1e9:.2f}")


if __name__ == "__main__":
    random = np.random.default_rng(0)
    n_rows = 1_000_000
    row("File", "Seconds", "GB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        header = ",".join(["id", "label", *(f"x{column}" for column in range(32))])
        labels = np.where(random.random(n_rows) < 1e-4, random.integers(10, size=n_rows), -1)
        table = np.column_stack([np.arange(n_rows), labels, random.normal(size=(n_rows, 32))])
        np.savetxt(path, table, ["%d"] * 2 + ["%.9g"] * 32, ",", header=header, comments="")
        compare("1,000,000 × 32", path, label_column="label")
        edges = np.column_stack([random.integers(200_000, size=(n_rows, 2)), random.random(n_rows)])
        np.savetxt(path, edges, ["%d", "%d", "%.6f"], ",", header="source,target,w", comments="")
        compare("1,000,000 edges", path, edges=True)

"""Reading a CSV file of 1,000,000 × 32, and a million edges, beside the last release."""

import tempfile
from pathlib import Path

import numpy as np
from measure import row, timed
from release import now_and_released

from sparse_clgc.io.dataset import Request
from sparse_clgc.io.reading import read_dataset


def read(path: str, options: dict) -> tuple[float, float]:
    """Seconds, with the late imports, and the process's peak GB."""
    seconds, _ = timed(lambda: read_dataset(path, Request(**options)))
    status = Path("/proc/self/status").read_text()
    return seconds, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def compare(title: str, path: Path, **options: object) -> None:
    runs = [now_and_released("reading.read", str(path), options) for _ in range(5)]
    (seconds, memory), (before, memory_before) = np.median(runs, axis=0)
    times = f"{seconds:.2f}", f"{before:.2f}", f"{seconds / before:.2f}"
    row(title, *times, f"{memory:.2f}", f"{memory_before:.2f}")


if __name__ == "__main__":
    random = np.random.default_rng(0)
    n_rows = 1_000_000
    row("File", "Seconds", "Release", "Ratio", "GB", "Release")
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

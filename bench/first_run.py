"""The command's whole process, from an empty numba cache and later, beside graphlearning's."""

import compileall
import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
from data import fashion
from measure import process, row

from sparse_clgc.cli.scaling import accuracy, draw_labels

BENCH = Path(__file__).resolve().parent
GRAPHLEARNING = """
import numpy as np, peers, sys
X, y = np.load(sys.argv[1]), np.load(sys.argv[2])
labels = peers.graphlearning("poisson", peers.graphlearning_graph(X), y)
np.savetxt(sys.argv[3], labels, "%d", header="label", comments="")
"""


class Case:
    """Data in files. A run gives its seconds, its peak GB and its accuracy."""

    def __init__(self, folder: str, X: np.ndarray, truth: np.ndarray, *flags: str) -> None:
        self.folder, self.flags = folder, flags
        self.truth, self.y = truth, draw_labels(truth, 5)
        self.files = [Path(folder, name) for name in ("X.npy", "y.npy", "out.csv")]
        np.save(self.files[0], X)
        np.save(self.files[1], self.y)

    def command(self, source: Path, cache: str) -> tuple[float, float, float]:
        features, labels, out = self.files
        arguments = "label", features, "--labels", labels, "-o", out, *self.flags
        variables = f"PYTHONPATH={source}", f"NUMBA_CACHE_DIR={cache}"
        return self._run(*variables, sys.executable, "-P", "-m", "sparse_clgc", *arguments)

    def graphlearning(self) -> tuple[float, float, float]:
        return self._run(f"PYTHONPATH={BENCH}", sys.executable, "-c", GRAPHLEARNING, *self.files)

    def _run(self, *command: object) -> tuple[float, float, float]:
        seconds, peak = process("env", *command)
        with self.files[2].open() as lines:
            found = np.array([int(line["label"] or -1) for line in csv.DictReader(lines)])
        self.files[2].unlink()  # The command would not write over a peer's labels.
        return seconds, peak, accuracy(found, self.truth, self.y)

    def turns(self, peer: str, run_peer, count: int) -> None:
        """The medians of some turns, each of a first run, a later one and the peer."""
        runs = []
        for _ in range(count):
            cache = tempfile.mkdtemp(dir=self.folder)
            first = self.command(BENCH.parent, cache)
            runs.append([first, self.command(BENCH.parent, cache), run_peer()])
        medians = np.median(runs, axis=0)
        for name, (seconds, peak, right) in zip(("first run", "later run", peer), medians):
            speed = medians[-1, 0] / seconds
            row(name, f"{seconds:.1f}", f"{speed:.2f}", f"{peak:.2f}", f"{right:.1%}")
        compiled = [
            file.parent.name.startswith("pynndescent") for file in Path(cache).rglob("*.nbc")
        ]
        print(f"Compiled: {compiled.count(False)} of ours, {sum(compiled)} of pynndescent's")


if __name__ == "__main__":
    compileall.compile_dir(BENCH.parent / "sparse_clgc", quiet=1)  # as pip has done for the peer
    with tempfile.TemporaryDirectory() as folder:
        row("Fashion-MNIST", "seconds", "speed", "GB", "accuracy")
        case = Case(folder, *fashion())
        case.turns("graphlearning", case.graphlearning, int(sys.argv[1]) if sys.argv[1:] else 3)

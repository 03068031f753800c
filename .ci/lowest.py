"""Check a bare install with the lowest versions that pyproject.toml allows.

It makes a virtual environment in a temporary folder. There it runs the README's Python programs,
and a default fit that is large enough for the search's kernel.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

LARGE_FIT = """
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph
from sparse_clgc import CLGC

X, truth = make_blobs(5000, n_features=32, centers=5, random_state=0)
model = CLGC().fit(X, np.where(np.arange(5000) < 50, truth, -1))
assert model.graph_.neighbors == "blocks", model.graph_.neighbors
# Classes this far apart would survive wrong products, but the true neighbours would not.
found = kneighbors_graph(X, 5).multiply(model.graph_.weights > 0).sum() / (5 * len(X))
right = np.mean(model.transduction_ == truth)
print(f"{found:.1%} of the nearest rows are joined, and {right:.1%} of the labels are right")
assert found > 0.9 and right > 0.99
"""


def lowest_versions() -> list[str]:
    """Pin each of the package's dependencies to its lower bound."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    if unbounded := [line for line in project["dependencies"] if ">=" not in line]:
        sys.exit(f"pyproject.toml gives no lower bound for {', '.join(unbounded)}.")
    return [line.replace(">=", "==", 1) for line in project["dependencies"]]


def readme_program() -> str:
    """Join the README's Python blocks, since a later one may use an earlier one's names."""
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    if not (blocks := re.findall(r"```python\n(.*?)```", text, re.DOTALL)):
        sys.exit("README.md has no Python programs.")
    return "\n".join(blocks)


def main() -> None:
    """Install the package and run the programs. The first failure ends the check."""
    # Only the installed package may be found, and it must compile its own kernels.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "NUMBA_CACHE_DIR")
    }
    with tempfile.TemporaryDirectory() as folder:

        def run(*command: str | Path) -> None:
            if status := subprocess.run(command, cwd=folder, env=environment).returncode:
                sys.exit(f"The check of the lowest versions failed with status {status}.")

        # A build leaves files beside its source, where the linter and later builds would find them.
        source, python = Path(folder, "source"), Path(folder, "venv/bin/python")
        made = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "results")
        shutil.copytree(ROOT, source, ignore=made)
        run(sys.executable, "-m", "venv", "venv")
        install = ["install", "--quiet", "--disable-pip-version-check", "--no-compile"]
        run(python, "-m", "pip", *install, source, *lowest_versions())
        for name, program in {"readme.py": readme_program(), "fit.py": LARGE_FIT}.items():
            Path(folder, name).write_text(program, encoding="utf-8")
            run(python, name)
    print("The lowest versions work.")


if __name__ == "__main__":
    main()

"""Time cases of large.py against another checkout of this package, taking turns."""

import argparse
import os
from pathlib import Path

import numpy as np
from measure import row, run_script

BENCH = Path(__file__).resolve().parent


def measure(checkout: Path, case: str) -> list[float]:
    """Return the figures of large.py, with the package from this checkout."""
    lines = run_script(BENCH / "large.py", case, env=os.environ | {"PYTHONPATH": str(checkout)})
    return [float(cell.strip(" %")) for cell in lines[-1].split("|")[2:-1]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other checkout")
    parser.add_argument("cases", nargs="*", default=["classes", "arxiv", "million", "blended"])
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    row("Ours (the other's)", "times as fast", "seconds", "recall", "accuracy", "peak GB")
    for case in args.cases:
        turns = [[measure(x, case) for x in (BENCH.parent, args.other)] for _ in range(args.turns)]
        ours, theirs = np.median(turns, axis=0)
        cells = (f"{ours[place]:g} ({theirs[place]:g})" for place in (0, 2, 3, 5))
        row(case, f"{theirs[0] / ours[0]:.2f}", *cells)

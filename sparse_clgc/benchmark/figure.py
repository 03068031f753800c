"""Time and memory against rows, on log-log axes."""

from typing import Any

import numpy as np

from ..runtime.messages import require
from .scaling import series


def plot_scaling(records: list[dict[str, Any]], title: str) -> Any:
    figure = require("matplotlib.figure", "plot").Figure((10, 4.2), layout="constrained")
    time, memory = figure.subplots(1, 2, sharex=True)
    for name, group in series(records).items():
        rows, seconds = [r["rows"] for r in group], [r["seconds"]["total"] for r in group]
        (line,) = time.loglog(rows, seconds, marker="o", label=name)
        memory.loglog(rows, [r["peak_bytes"] / 1e9 for r in group], marker="o")
        if group[0]["solver"] == "dense":
            beyond = rows[-1] * np.array([1, 10])
            time.loglog(
                beyond,
                seconds[-1] * (beyond / rows[-1]) ** 3,
                ":",
                color=line.get_color(),
                label="n³, extrapolated",
            )
    if refused := [r["rows"] for r in records if r["solver"] == "dense" and "skipped" in r]:
        for axes in (time, memory):
            axes.axvline(min(refused), color="grey", linestyle="--", label="dense does not fit")
    time.set(xlabel="rows", ylabel="seconds", title=f"A whole fit: {title}")
    memory.set(xlabel="rows", ylabel="GB", title="Peak memory of the process")
    for axes in (time, memory):
        axes.grid(alpha=0.3)
    if time.lines:
        time.legend(loc="lower right")
    return figure

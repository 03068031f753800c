"""The paper's whole protocol: Table I, the average ranks with their tests, and Fig. 1.

Stop it at any time: each (data set, k) is kept in --out, and the next run goes on from there.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from data import SSL_BOOK
from joblib import Parallel, delayed
from paper_grid import K_VALUES, LABEL_COUNTS, errors_on_the_sparse_path, grid_errors
from scipy import stats
from tqdm import tqdm

from sparse_clgc.saving.replacing import replacing

# Table I of Sousa and Batista (2016), with 10 and with 100 labels, in the order of SSL_BOOK.
PUBLISHED = {
    "GFHF": ([11.07, 35.13, 10.19, 46.12, 46.27, 39.15], [3.30, 1.14, 2.22, 32.38, 37.89, 24.79]),
    "LGC": ([11.22, 34.96, 10.68, 38.06, 40.24, 35.42], [3.56, 1.17, 2.46, 22.38, 29.98, 24.26]),
    "LapRLS": ([10.99, 34.92, 10.22, 38.09, 40.35, 35.12], [3.29, 0.80, 2.17, 22.14, 28.73, 24.36]),
    "LapSVM": ([11.42, 34.95, 9.42, 39.15, 40.91, 39.88], [4.10, 0.80, 2.18, 21.64, 25.51, 23.74]),
    "RMGT": ([16.62, 31.05, 8.63, 44.99, 38.44, 30.42], [6.56, 1.92, 2.37, 28.21, 25.87, 21.00]),
    "RMGTHOR": ([13.32, 30.98, 7.42, 36.11, 26.94, 30.22], [3.80, 3.09, 2.14, 9.95, 18.56, 21.17]),
    "CLGC": ([12.50, 30.93, 5.72, 36.13, 26.85, 28.89], [3.17, 2.79, 1.99, 9.90, 17.18, 20.68]),
}


def run_cell(name: str, k: int, path: Path) -> None:
    errors = grid_errors(name, k)
    with replacing(path) as draft:
        draft.write_text(json.dumps(errors))


def run_grid(folder: Path, jobs: int) -> dict[str, list[dict]]:
    paths = {(name, k): folder / f"{name}-{k}.json" for name in SSL_BOOK for k in K_VALUES}
    left = [delayed(run_cell)(*cell, path) for cell, path in paths.items() if not path.exists()]
    done = Parallel(jobs, return_as="generator_unordered")(left)
    list(tqdm(done, total=len(paths), initial=len(paths) - len(left), unit="graph"))
    return {
        name: [row for k in K_VALUES for row in json.loads(paths[name, k].read_text())]
        for name in SSL_BOOK
    }


def best(rows: list[dict], method: str, n_labels: int) -> dict:
    own = (row for row in rows if (row["method"], row["labels"]) == (method, n_labels))
    return min(own, key=lambda row: row["mean"])


def table(results: dict[str, list[dict]], n_labels: int) -> str:
    winners = {m: [best(results[name], m, n_labels) for name in SSL_BOOK] for m in PUBLISHED}
    errors = np.array([[row["mean"] for row in rows] for rows in winners.values()])
    ranks = stats.rankdata(errors, axis=0).mean(axis=1)
    n_methods, n_sets = errors.shape
    critical = stats.norm.isf(0.025 / (n_methods - 1)) * np.sqrt(
        n_methods * (n_methods + 1) / (6 * n_sets)
    )
    lines = [[f"{n_labels} labels", *SSL_BOOK, "Rank"], ["---"] * (n_sets + 2)]
    for (method, rows), rank in zip(winners.items(), ranks):
        published = PUBLISHED[method][LABEL_COUNTS.index(n_labels)]
        cells = [f"{r['mean']:.2f} ± {r['std']:.1f} ({p:.2f})" for r, p in zip(rows, published)]
        lines.append([method, *cells, f"{rank:.2f}"])
    chosen = winners["CLGC"]
    again = [errors_on_the_sparse_path(name, row) for name, row in zip(SSL_BOOK, chosen)]
    lines.append(["CLGC, sparse path", *(f"{np.mean(errors):.2f}" for errors in again), ""])
    settings = (", ".join(map(str, [row["k"], *row["settings"].values()])) for row in chosen)
    lines.append(["its k, p, μ", *settings, ""])
    beaten = [method for method, rank in zip(PUBLISHED, ranks) if rank - ranks[-1] > critical]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + (
        f"\n\nFriedman test: p = {stats.friedmanchisquare(*errors).pvalue:.3f}. "
        f"Bonferroni-Dunn at 0.05 (critical difference {critical:.2f}): "
        f"CLGC beats {', '.join(beaten) or 'no method'}.\n"
    )


def figure(results: dict[str, list[dict]], path: Path) -> None:
    from matplotlib.figure import Figure

    canvas = Figure((11, 6.2), layout="constrained")
    for axes, (name, rows) in zip(canvas.subplots(2, 3).flat, results.items()):
        for method, marker in zip(PUBLISHED, "v^<>sDo"):
            top = best(rows, method, 10)
            same = ("method", "labels", "settings")
            curve = [row["mean"] for row in rows if all(row[key] == top[key] for key in same)]
            style = {"color": "black", "linewidth": 2} if method == "CLGC" else {"linewidth": 1}
            axes.plot(K_VALUES, curve, marker=marker, markersize=3, label=method, **style)
        axes.set(title=name, xlabel="k", ylabel="error (%)")
    canvas.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=7)
    canvas.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / "paper")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    results = run_grid(args.out, args.jobs)
    text = "\n".join(table(results, n_labels) for n_labels in LABEL_COUNTS)
    (args.out / "table.md").write_text(text, encoding="utf-8")
    figure(results, args.out / "error-against-k.png")
    print(text)

"""Rebuild the two papers' trial tables from their published summary statistics.

Neither paper prints its runs. These tables are synthetic: they have the papers' designs and
match the statistics named below, and no row is a field measurement.

    python benchmarks/rebuild_trials.py [FOLDER]

compares the rebuilt tables with the shipped ones, and writes them to FOLDER if given. Many sets
of residuals match the combine paper, and which one is found depends on the linear algebra library.
"""

import csv
import itertools
import sys
from pathlib import Path

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import least_squares

from cabwise_bridge.simulation.machines import grain_loss  # the combine paper's Equation 9

SHIPPED = Path(__file__).parents[1] / "models" / "cabwise_models" / "studies"


def quadratic(z):
    pairs = [z[:, i] * z[:, j] for i, j in itertools.combinations(range(z.shape[1]), 2)]
    return np.column_stack([np.ones(len(z)), z, z**2, *pairs])


def combine(rng):
    """Equation 9 plus residuals matched to the fit's RMSE, MAE, lack-of-fit F and predicted R2."""
    cube = np.array(list(itertools.product([-1.0, 1.0], repeat=4)))
    centre, star = np.zeros((2, 4)), np.vstack([-2 * np.eye(4), 2 * np.eye(4)])
    z = np.vstack([cube[cube.prod(1) < 0], centre, cube[cube.prod(1) > 0], centre, star, centre])
    block = np.repeat([1, 2, 3], 10)
    settings = np.array([2.01, 250, 1300, 4.5]) + z * np.array([0.25, 100, 200, 1.5])
    surface = grain_loss(dict(zip(["speed", "header", "fan", "feed"], settings.T, strict=True)))

    x = np.column_stack([quadratic(z), block == 2, block == 3])
    basis, leverage = null_space(x.T), np.diag(x @ np.linalg.pinv(x))
    replicates = np.flatnonzero(~z.any(1)).reshape(3, 2)

    def misfit(weights):
        r = basis @ weights
        sse, pure = r @ r, (np.diff(r[replicates]) ** 2).sum() / 2
        press = ((r / (1 - leverage)) ** 2).sum()
        return [
            np.sqrt(sse / 30) - 1.6869,
            np.abs(r).mean() - 1.2537,
            ((sse - pure) / 10) / (pure / 3) - 5.70,
            10 * (1 - press / (30 * surface.var() + sse) - 0.93),
        ]

    loss = surface + basis @ least_squares(misfit, rng.normal(0, 2.5, basis.shape[1])).x
    order = np.concatenate([10 * b + rng.permutation(10) for b in range(3)])
    rows = [
        [run, block[i], *(f"{v:g}" for v in settings[i]), f"{loss[i]:.2f}"]
        for run, i in enumerate(order, 1)
    ]
    return ["run", "block", "speed", "header", "fan", "feed", "loss"], rows


def harrow(rng):
    """Table 3's level means, with interactions and error scaled to Table 4's mean squares."""
    levels = [[25, 30, 35, 40], [0.5, 0.8, 1.1], [100, 120, 140], [2.4, 3.0, 3.6, 4.6]]
    means = [
        [5.73, 5.50, 5.19, 5.63],
        [4.40, 5.58, 6.55],
        [4.90, 5.50, 6.13],
        [5.67, 5.34, 5.08, 5.95],
    ]
    mean_squares = {
        (0, 1): 0.10, (0, 2): 0.29, (0, 3): 0.21, (1, 2): 1.44, (1, 3): 0.33, (2, 3): 0.04,
        (0, 1, 2): 0.04, (0, 1, 3): 0.04, (0, 2, 3): 0.01, (1, 2, 3): 0.02, (0, 1, 2, 3): 0.01,
    }  # fmt: skip
    shape = (4, 3, 3, 4, 3)
    effects = [
        (np.array(m) - np.mean(m)).reshape([-1 if a == axis else 1 for a in range(5)])
        for axis, m in enumerate(means)
    ]
    trends = [np.reshape([-1.5, -0.5, 0.5, 1.5], (4, 1, 1, 1, 1)), *effects[1:]]

    def scaled(term, sum_of_squares):
        term = np.broadcast_to(term, shape)
        return term * np.sqrt(sum_of_squares / (term**2).sum())

    power = 5.511 + sum(effects) + np.zeros(shape)
    for axes, mean_square in mean_squares.items():
        if len(axes) == 2:  # the paper gives only the sizes of interactions: shapes are assumed
            term = trends[axes[0]] * trends[axes[1]]
        else:
            term = rng.normal(size=[n if a in axes else 1 for a, n in enumerate(shape)])
            for a in axes:
                term = term - term.mean(a, keepdims=True)
        power += scaled(term, mean_square * np.prod([shape[a] - 1 for a in axes]))
    noise = rng.normal(size=shape)
    power += scaled(noise - noise.mean(4, keepdims=True), 288 * 94.75 / 751.95)

    cells = list(np.ndindex(shape))
    rows = [
        [run, *(f"{levels[a][cells[i][a]]:g}" for a in range(4)), f"{power[cells[i]]:.2f}"]
        for run, i in enumerate(rng.permutation(len(cells)), 1)
    ]
    return ["run", "gang_angle", "cone_index", "depth", "speed_ratio", "power"], rows


def fit(header, table):
    """The fitted quadratic at each run, and the fit's RMSE."""
    factors = table[:, 1 + ("block" in header) : -1]
    x = quadratic((factors - factors.mean(0)) / factors.std(0))
    fitted = x @ np.linalg.lstsq(x, table[:, -1])[0]
    return fitted, np.sqrt(np.mean((table[:, -1] - fitted) ** 2))


def main(folder=None):
    print("| Synthetic table | Runs | Same settings | Largest gap between fits | RMSE | Shipped |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, build in [("rice_combine", combine), ("disc_harrow", harrow)]:
        header, rows = build(np.random.default_rng(0))
        rebuilt = np.array(rows, dtype=float)
        shipped = np.loadtxt(SHIPPED / f"{name}.csv", delimiter=",", skiprows=1)
        (fitted, rmse), (before, shipped_rmse) = fit(header, rebuilt), fit(header, shipped)
        same, gap = np.array_equal(rebuilt[:, :-1], shipped[:, :-1]), np.abs(fitted - before).max()
        print(f"| {name} | {len(rows)} | {same} | {gap:.3f} | {rmse:.3f} | {shipped_rmse:.3f} |")
        if folder:
            with Path(folder, f"{name}.csv").open("w", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    main(*sys.argv[1:2])

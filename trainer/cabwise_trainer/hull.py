"""The convex hull of some runs, give or take `hold`.

Facets serve only up to four factors: 200 runs in eight have 176,000. Beyond that each cell is
proved to be inside, and one that cannot be proved in time counts as untested.
"""

from itertools import product

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import ConvexHull

from cabwise_models.arrays import Bools, Floats, Ints
from cabwise_models.grid import Grid
from cabwise_models.study import ROUNDING, Study

MAX_VERTICES = 600  # past this only the outermost runs are kept, which errs on the cautious side
MAX_FACETED = 4
WALK_STEPS = 40
WALK_CELLS = 2048
MAX_EXACT_TESTS = 8000


class Hull:
    def __init__(self, study: Study, grid: Grid, run_points: Floats) -> None:
        self.study, self.grid = study, grid
        self._runs = _outermost(study.code(run_points))
        self._slack = study.holds / study.half_range * ROUNDING + 1e-7
        # A point is inside if weights and slacks, none negative, solve these equations.
        count, eye = len(self._runs), np.eye(len(self._slack))
        self._equations = np.block(
            [
                [self._runs.T, eye, 0 * eye],
                [np.zeros_like(self._runs.T), eye, eye],
                [np.ones((1, count)), np.zeros((1, 2 * len(eye)))],
            ]
        )
        self.mask: Bools = self._survey().reshape(grid.shape)

    def contains(self, point: Floats) -> bool:
        """The exact test, for one point."""
        return self._nearest(self.study.code(point)) is None

    def _nearest(self, coded: Floats) -> Floats | None:
        """None for a point inside. For one outside, a direction that separates it."""
        wanted = np.concatenate([coded + self._slack, 2 * self._slack, [1]])
        weights, residual = nnls(self._equations, wanted, maxiter=100 * len(wanted))
        return None if residual < 1e-9 else (wanted - self._equations @ weights)[: len(coded)]

    def _support(self, directions: Floats) -> Floats:
        """How far the hull reaches along each direction."""
        reach: Floats = (directions @ self._runs.T).max(axis=-1) + np.abs(directions) @ self._slack
        return reach

    def _survey(self) -> Bools:
        grid = self.grid
        corners = product(*((axis[0], axis[-1]) for axis in grid.axes))
        if all(self.contains(np.array(corner)) for corner in corners):
            return np.ones(grid.size, dtype=bool)
        coded = self.study.code(grid.points(np.arange(grid.size)))
        return (
            self._by_facets(coded) if 1 < len(grid.shape) <= MAX_FACETED else self._by_proof(coded)
        )

    def _by_facets(self, coded: Floats) -> Bools:
        """Each facet cuts off one end of each grid line along the last factor."""
        box = np.array(list(product((-1, 1), repeat=len(self._slack)))) * self._slack
        hull = ConvexHull((self._runs[:, None] + box).reshape(-1, box.shape[1]), qhull_options="QJ")
        facets = np.unique(hull.equations.round(9), axis=0)
        lines = coded.reshape(-1, self.grid.shape[-1], coded.shape[1])
        slope, inside = np.where(facets[:, -2] == 0, 1e-12, facets[:, -2]), []
        for some in np.array_split(lines, 1 + len(lines) * len(facets) // 2**18):
            crossings = (some[:, 0, :-1] @ facets[:, :-2].T + facets[:, -1]) / -slope
            low, high = crossings[:, slope < 0].max(axis=1), crossings[:, slope > 0].min(axis=1)
            inside.append((low[:, None] <= some[..., -1]) & (some[..., -1] <= high[:, None]))
        return np.concatenate(inside).ravel()

    def _by_proof(self, coded: Floats) -> Bools:
        grid = self.grid
        inside, outside = np.zeros((2, grid.size), dtype=bool)
        # Shuffled and growing batches, so that filling between known cells spares most of the work.
        order = np.random.default_rng(0).permutation(grid.size)
        for batch in np.split(order, [grid.size // 64, grid.size // 16, grid.size // 4]):
            batch = batch[~(inside | outside)[batch]]
            for start in range(0, len(batch), WALK_CELLS):
                self._walk(coded, batch[start : start + WALK_CELLS], inside, outside)
            _fill(inside.reshape(grid.shape), outside.reshape(grid.shape))
        undecided = order[~(inside | outside)[order]]
        # A test's cost grows with the runs, and so many runs leave few cells in doubt that matter.
        for tests in range(1, min(MAX_EXACT_TESTS, MAX_EXACT_TESTS * 80 // len(self._runs)) + 1):
            if not len(undecided):
                break
            cell, undecided = undecided[0], undecided[1:]
            if (direction := self._nearest(coded[cell])) is None:
                inside[cell] = True
            elif len(undecided) < 4 * MAX_EXACT_TESTS:
                undecided = undecided[coded[undecided] @ direction <= self._support(direction)]
            if tests % 256 == 0:
                _fill(inside.reshape(grid.shape), outside.reshape(grid.shape))
                undecided = undecided[~(inside | outside)[undecided]]
        _fill(inside.reshape(grid.shape), outside.reshape(grid.shape))
        return inside

    def _walk(self, coded: Floats, cells: Ints, inside: Bools, outside: Bools) -> None:
        """Frank-Wolfe steps from the hull toward each cell, until it is reached or cut off."""
        runs, slack = self._runs.astype(np.float32), self._slack.astype(np.float32)
        goals = coded[cells].astype(np.float32)
        walkers = np.broadcast_to(runs.mean(axis=0), goals.shape)
        for _ in range(WALK_STEPS):
            gap = goals - walkers
            reached = (np.abs(gap) <= slack).all(axis=1)
            # Aiming well inside the slack gets there in far fewer steps.
            pull = gap - np.clip(gap, -slack / 2, slack / 2)
            vertices = runs[(pull @ runs.T).argmax(axis=1)]
            cut_off = ((goals - vertices) * pull).sum(axis=1) > np.abs(pull) @ slack + 1e-5
            inside[cells[reached]], outside[cells[cut_off]] = True, True
            if not (going := ~(reached | cut_off)).any():
                return
            cells, goals, walkers, pull = cells[going], goals[going], walkers[going], pull[going]
            stride = vertices[going] - walkers
            share = (pull * stride).sum(axis=1) / ((stride**2).sum(axis=1) + 1e-12)
            walkers = walkers + np.clip(1.5 * share, 0, 1)[:, None] * stride


def _fill(inside: Bools, outside: Bools) -> None:
    """Along each grid line, the hull is one unbroken stretch."""
    for axis in range(inside.ndim):

        def after(known: Bools, axis: int = axis) -> Bools:
            return np.logical_or.accumulate(known, axis=axis)

        def before(known: Bools, axis: int = axis) -> Bools:
            return np.flip(after(np.flip(known, axis)), axis)

        started, unfinished = after(inside), before(inside)
        inside |= started & unfinished
        outside |= after(outside & started & ~unfinished) | before(outside & unfinished & ~started)


def _outermost(coded: Floats) -> Floats:
    if len(coded) > MAX_VERTICES:
        factors = coded.shape[1]
        corners = np.array(list(product((-1.0, 1.0), repeat=factors)))
        scattered = np.random.default_rng(0).normal(size=(MAX_VERTICES, factors))
        directions = np.vstack([corners, np.eye(factors), -np.eye(factors), scattered])
        columns = np.ascontiguousarray(coded.T, dtype=np.float32)
        coded = coded[[(d @ columns).argmax() for d in directions.astype(np.float32)]]
    return np.unique(coded, axis=0)

"""The window at one set of conditions, and how far a reading is from it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cabwise_models.islands import Island, find_islands
from cabwise_models.study import ROUNDING, Factor
from cabwise_models.window import Window

Held = tuple[tuple[int, int], ...]  # the position and level of each condition or locked setting
Box = tuple[slice, ...]


class Region:
    """With a setting locked, it is the window for the rest, given that setting."""

    def __init__(self, window: Window, held: Held) -> None:
        self.window, self.held = window, dict(held)
        grid, factors = window.grid, window.study.factors
        self.at = {factors[i].name: float(grid.axes[i][level]) for i, level in held}
        self.section = window.section(self.at)
        self.excess = window.excess[self.section]
        least = self.excess.min()
        self.exists = bool(np.isfinite(least))
        conditions = tuple(0 if f.is_setting else self.held[i] for i, f in enumerate(factors))
        self.scale = float(window.scale[conditions]) if self.exists else 1.0
        # A lock costs what it costs. The rest keep the room that they have without it.
        lost = least - window.least[conditions] if self.exists else 0
        self.inside = (self.excess <= max(np.float32(self.scale) + lost, least)) & self.exists
        self.free = [i for i in range(len(factors)) if i not in self.held]
        self._table = np.ascontiguousarray(self.inside.squeeze(tuple(self.held)))
        self._axes = [(i, grid.axes[i].tolist(), factors[i]) for i in self.free]

    @cached_property
    def islands(self) -> list[Island]:
        return find_islands(self.window.grid, self.section, self.inside, self.excess)

    def box(self, point: Sequence[float], holds: float = 1.0) -> Box:
        """The levels of each free factor within so many holds, and always the nearest."""
        box = []
        for i, levels, factor in self._axes:
            value, reach = point[i], holds * factor.hold * ROUNDING
            start, stop = bisect_left(levels, value - reach), bisect_right(levels, value + reach)
            if start == stop and factor.reaches(value):
                below = start == len(levels) or (
                    start > 0 and value - levels[start - 1] <= levels[start] - value
                )
                start, stop = start - below, start - below + 1
            box.append(slice(start, stop))
        return tuple(box)

    def contains(self, point: Sequence[float], holds: float = 1.0) -> bool:
        return bool(self._table[self.box(point, holds)].any())

    def holds_out(self, point: Sequence[float]) -> float:
        """The distance to the nearest window cell, in holds of the factor that is furthest off."""
        radii = sorted(
            holds
            for i, levels, factor in self._spanned
            for level in levels
            if (holds := abs(point[i] - level) / factor.hold) > ROUNDING
        )
        found = bisect_left(radii, True, key=lambda holds: self.contains(point, holds))
        return radii[min(found, len(radii) - 1)] if radii else 0.0

    @cached_property
    def _spanned(self) -> list[tuple[int, list[float], Factor]]:
        """Each free factor with only those levels that some window cell has."""
        used = np.nonzero(self._table) if self.free else ()
        return [
            (i, [levels[level] for level in np.flatnonzero(np.bincount(indices))], factor)
            for (i, levels, factor), indices in zip(self._axes, used, strict=True)
        ]

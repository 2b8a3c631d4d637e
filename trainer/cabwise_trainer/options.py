"""The choices that shape an analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Options:
    quick: bool = False  # skip the other learners and the explanations
    seed: int = 0
    bootstrap: Literal["studentised", "raw"] = "studentised"
    at: Mapping[str, float] = field(default_factory=dict)  # conditions; the rest sit at mid-range
    free_conditions: bool = False  # let the continuous searches choose the conditions too
    hidden: tuple[int, ...] | None = None  # the study's layers, unless given
    repeats: int | None = None  # of cross-validation; 20, or fewer in a large trial, unless given
    force: bool = False  # release the bundle even if nothing is predicted

    def rng(self, *purpose: str) -> np.random.Generator:
        """A stream for one purpose, so that skipping a stage changes no other stage's result."""
        return np.random.default_rng([self.seed, *"/".join(purpose).encode()])

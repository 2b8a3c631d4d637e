"""How far a long analysis has come."""

from collections.abc import Callable
from functools import partial

Listener = Callable[[str, float], object]  # the stage's name, and the share of all work done


class Progress:
    """Each stage counts as an equal share."""

    def __init__(self, listener: Listener | None, stages: int) -> None:
        self._listener, self._stages, self._begun = listener, stages, 0

    def stage(self, name: str) -> Callable[[float], None]:
        """Begin a stage. The result takes the share of it that is done."""
        report = partial(self._report, name, self._begun)
        self._begun += 1
        report(0.0)
        return report

    def _report(self, name: str, finished: int, share: float) -> None:
        if self._listener is not None:
            self._listener(name, (finished + share) / self._stages)

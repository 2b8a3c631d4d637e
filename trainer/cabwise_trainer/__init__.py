"""The offline trainer: from a field trial to a bundle and a report.

The names below load on first use, so that a command's --help does not wait for numpy.
"""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cabwise_trainer.api import analyse, to_json
    from cabwise_trainer.options import Options
    from cabwise_trainer.results import Analysis

__all__ = ["Analysis", "Options", "analyse", "to_json"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.api:{name}")

"""`name=value` pairs typed on the command line."""

import re
from collections.abc import Collection, Iterable

from cabwise_models.errors import InputError

# float() alone would take nan, inf and 1_0.
NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?", re.ASCII)


def parse_assignments(
    pairs: Iterable[str], known: Collection[str] | None = None
) -> dict[str, float]:
    """The values by name. With `known`, any other name is refused."""
    values: dict[str, float] = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise InputError(f"Cannot read '{pair}'. Write it as name=value, with no spaces.")
        if known is not None and name not in known:
            choices = f"Use one of: {', '.join(known)}." if known else "There is none to give."
            raise InputError(f"'{pair}': '{name}' is not known here. {choices}")
        if not NUMBER.fullmatch(text):
            raise InputError(
                f"'{pair}': '{text}' is not a number. Use a decimal point and no unit."
            )
        if values.setdefault(name, float(text)) != float(text):
            raise InputError(f"'{name}' is given twice, with different values. Give it once.")
    return values

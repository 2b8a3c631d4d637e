"""The one error that users see."""


class InputError(ValueError):
    """A user's mistake. The message names the file, row or key, and the mend."""

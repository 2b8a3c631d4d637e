"""The [screen] table of cab.toml."""

from typing import Annotated

from msgspec import Meta, Struct

DEFAULT_PORT = 8080


class ScreenConfig(Struct, frozen=True, forbid_unknown_fields=True):
    host: str = "127.0.0.1"
    # Unset, it is the default port or, if that is taken, any free one. 0 is any free one.
    port: Annotated[int, Meta(ge=0, le=65_535)] | None = None
    token_file: str | None = None
    token_env: str = "CABWISE_PAGE_TOKEN"
    language: str = "en"

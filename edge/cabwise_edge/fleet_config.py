"""The [fleet] table of cab.toml."""

from typing import Annotated

from msgspec import Meta, Struct

from cabwise_bridge.address import Broker


class FleetConfig(Struct, frozen=True, forbid_unknown_fields=True):
    broker: Broker | None = None
    telemetry_every_s: Annotated[float, Meta(ge=0.01, le=3600)] = 10.0
    history_mib: Annotated[float, Meta(ge=0.25, le=65_536)] = 256.0
    keys: tuple[str, ...] = ()  # public keys that may send bundles: each a file, or the key's text

"""cabwise fleet"""

import click

from cabwise_fleet.commands.export import export
from cabwise_fleet.commands.keys import keygen, sign
from cabwise_fleet.commands.machines import retire, status
from cabwise_fleet.commands.orders import deploy, rollback
from cabwise_fleet.commands.serve import serve


@click.group(commands=[serve, status, export, keygen, sign, deploy, rollback, retire])
def fleet() -> None:
    """Collect telemetry, show the fleet, and roll out bundles."""

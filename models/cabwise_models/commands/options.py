"""Arguments, options and output that several commands share."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)

bundle_argument = click.argument("bundle_path", metavar="BUNDLE", type=FILE)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
at_option = click.option(
    "--at", multiple=True, metavar="NAME=VALUE", help="A condition's value. May be repeated."
)


def echo_json(value: object) -> None:
    """One line of JSON, with null for a figure that is not a number."""
    import msgspec

    click.echo(msgspec.json.encode(value))

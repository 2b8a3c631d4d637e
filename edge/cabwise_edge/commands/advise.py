"""cabwise advise"""

from pathlib import Path

import click


@click.command()
@click.argument("bundle", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("reading", metavar="NAME=VALUE...", nargs=-1, required=True)
@click.option("--lock", "locked", metavar="NAME", multiple=True, help="A setting that must stay.")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
def advise(bundle: Path, reading: tuple[str, ...], locked: tuple[str, ...], as_json: bool) -> None:
    """Judge one reading, with no smoothing and no delays.

    \b
    cabwise advise rice.cab speed=2.1 header=150 fan=1100 feed=4.5
    """
    import json

    from cabwise_edge.spot_check import spot_check
    from cabwise_edge.wording import Wording
    from cabwise_models.bundle import load_bundle

    status = spot_check(load_bundle(bundle), reading, locked)
    if as_json:
        click.echo(json.dumps(status.verdict.to_json()))
    else:
        line = Wording().line(
            status.study, status.verdict, status.faults, status.values, status.hint
        )
        click.echo(line)
        if status.study.demo:
            click.echo("This is a demo model: its trial is not real measurements.", err=True)
    if missing := [f.signal for f in status.faults.values() if f.reason == "missing"]:
        click.echo(f"Add {' '.join(f'{n}=VALUE' for n in dict.fromkeys(missing))}.", err=True)

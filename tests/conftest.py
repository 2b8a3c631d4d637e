import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from support.programs import CABWISE, cabwise

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
STUDIES = ROOT / "models" / "cabwise_models" / "studies"
pytest_plugins = [f"support.{p.stem}" for p in sorted(ROOT.glob("tests/support/*_fixtures.py"))]


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    """Keep every default state folder out of the real home."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def shared():
    """Reference data by others, which lives beside the project and never in it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data folder ../shared is absent")
    return folder


def _trained(stem, tmp_path_factory):
    out = tmp_path_factory.mktemp("bundles") / f"{stem}.cab"
    cabwise("train", STUDIES / f"{stem}.toml", STUDIES / f"{stem}.csv", "--out", out, "--quick")
    return out


@pytest.fixture(scope="session")
def rice_cab(tmp_path_factory):
    return _trained("rice_combine", tmp_path_factory)


@pytest.fixture(scope="session")
def harrow_cab(tmp_path_factory):
    return _trained("disc_harrow", tmp_path_factory)


@pytest.fixture
def start():
    """Start long-running `cabwise` commands, which are ended with the test."""
    processes = []

    def start(*args, **options):
        processes.append(subprocess.Popen([*CABWISE, *map(str, args)], text=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()

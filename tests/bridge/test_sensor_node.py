"""The sketch, compiled for the ATmega328P and run in simavr, as the cab's decoder reads it."""

import subprocess
from pathlib import Path

import pytest
from pytest import approx

from cabwise_bridge.decoders.lines import LineDecoder
from support.programs import need

HERE = Path(__file__).parent
ARDUINO = HERE.parents[1] / "firmware_bridge" / "arduino"
# Seconds, pulses a second from wheel and fan, millivolts from feed and header.
HARVESTING = f"1,{2.26 / 3.6 * 20},{1100 / 60 * 2},2300,1100"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Runs the node through some phases, and gives the decoded lines of each."""
    for program in ("avr-g++", "simavr"):
        need(program)
    build = tmp_path_factory.mktemp("node")
    subprocess.run([need("make"), "-s", "-j2", "-C", ARDUINO, f"BUILD={build}"], check=True)
    bench = [build / "bench", build / "sensor_node.elf"]
    compile_bench = [need("cc"), "-O2", HERE / "test_bench.c", "-lsimavr", "-o", bench[0]]
    subprocess.run(compile_bench, check=True)

    def run(*phases):
        sent = subprocess.run([*bench, *phases], capture_output=True, check=True).stdout
        decoder = LineDecoder()
        lines = [decoder.feed(part) for part in sent.split(b"\f")[1:]]
        assert decoder.garbled == 0 or "hang" in phases
        return lines

    return run


def test_pulses_and_volts_become_the_right_values(node):
    slow, fast = node(HARVESTING, f"0.5,{25 / 3.6 * 20},{1700 / 60 * 2},4100,3700")
    assert len(slow) == 9
    assert slow[-1] == approx({"speed": 2.26, "fan": 1100, "feed": 4.5, "header": 150}, rel=0.01)
    assert fast[-1] == approx({"speed": 25, "fan": 1700, "feed": 9, "header": 800}, rel=0.01)
    # From reset, a speed is right or absent: never a false zero.
    assert {line.get("speed") for line in slow} == {None, 2.26}


def test_a_crawl_is_steady_and_a_stop_falls_to_zero(node):
    crawl, stop = node("1.5,2,40,500,500", "2.3,0,40,500,500")
    assert [line["speed"] for line in crawl[-3:]] == [0.36] * 3
    speeds = [line["speed"] for line in stop]
    assert speeds == sorted(speeds, reverse=True)
    assert stop[-1] == {"speed": 0, "fan": 1200, "feed": 0, "header": 0}


def test_a_broken_or_shorted_wire_is_left_out(node):
    _, faulty = node(HARVESTING, "0.4,10,40,0,5000")
    assert [set(line) for line in faulty[1:]] == [{"speed", "fan"}] * 3


def test_the_watchdog_restarts_a_hung_node(node):
    _, _, hung, after = node("0.35,10,40,2300,1100", "hang", "0.8,10,40,2300,1100", HARVESTING)
    assert hung == []
    assert after[-1]["fan"] == 1100

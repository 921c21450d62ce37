import inspect
import json
import subprocess
import sys

import pytest

import feederfleet
from feederfleet.cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command in this process, and return its exit status and output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["feederfleet", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return command


def test_a_scenario_from_init_runs_and_a_violation_is_a_result(command, tmp_path):
    assert command("init")[0] == 0
    status, text = command("run scenario.toml --set days=1 --set charging.strategy=off-peak")
    assert status == 0
    assert "breaks the limits" in text
    assert json.loads((tmp_path / "results/run/summary.json").read_text())["steps"] == 96
    (tmp_path / "results/run/report.html").unlink()
    assert command("report results/run")[0] == 0
    assert (tmp_path / "results/run/report.html").exists()


def test_init_leaves_an_existing_file_alone(command, tmp_path):
    (tmp_path / "scenario.toml").write_text("mine")
    assert command("init")[0] == 2
    assert (tmp_path / "scenario.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("run --set fleet.colour=red", "fleet.colour"),
        ("run --set fleet.efficiency=2", "fleet.efficiency"),
        ("run --set fleet.file=nowhere.csv", "nowhere.csv"),
        ("run --set days", "name=value"),
        ("run --set charging.strategy=[bold]x", "[bold]x"),
        ("run --format xml", "output.format"),
        ("run nowhere.toml", "nowhere.toml"),
        ("check nowhere.csv --as load", "nowhere.csv"),
        ("forecast trips nowhere.csv", "nowhere.csv"),
        ("report nowhere", "nowhere"),
        ("report nowhere --format pdf", "--figures"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(command, tmp_path, line, named):
    status, text = command(line)
    assert status == 2
    assert named in text
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_check_prints_what_it_understood(command, tmp_path):
    (tmp_path / "p.csv").write_text("When;Spot\n2026-01-13 00:00;10,5\n2026-01-13 01:00;20,5\n")
    status, text = command(
        "check p.csv --as prices --json --column time=When --column day_ahead=Spot"
    )
    assert status == 0
    assert json.loads(text) | {"rows": 2, "mean": 15.5, "max": 20.5} == json.loads(text)
    assert json.loads(command("check feeder21 --as network --json")[1])["buses"] == 21


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("--help", set()),
        ("init", set()),
        ("capacity --set days=0", set()),
        ("check p.csv --as prices", {"pandas"}),
    ],
)
def test_a_command_imports_no_heavy_library_that_it_does_not_need(line, needed, tmp_path):
    (tmp_path / "p.csv").write_text("time,price\n2026-01-13 00:00,10\n2026-01-13 01:00,20\n")
    arguments = [sys.executable, "-X", "importtime", "-m", "feederfleet", *line.split()]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported & {"torch", "pandapower", "pyomo", "pandas", "numba", "scipy"} == needed


def test_every_argument_of_a_public_function_is_explained():
    for function in filter(inspect.isfunction, (getattr(feederfleet, n) for n in dir(feederfleet))):
        told = function.__doc__ + feederfleet.__doc__
        for argument in inspect.signature(function).parameters:
            assert f"`{argument}`" in told, function

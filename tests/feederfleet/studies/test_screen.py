import gc

import pandapower as pp
import pytest
from typer.testing import CliRunner

import feederfleet
from feederfleet import InputError
from feederfleet.cli.main import app
from feederfleet.grid.networks.feeders import build_feeder
from feederfleet.grid.networks.network import Network
from feederfleet.scenarios.inputs import Preparer
from feederfleet.studies.replay import Check
from feederfleet.studies.trials import Trial, play

QUICK = {"risk": 0.3, "confidence": 0.8}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    for name, factor in (("strong", 1.3), ("weak", 1)):
        net = build_feeder("feeder21")
        net.line["max_i_ka"] *= factor
        net.line["length_km"] /= factor
        pp.to_json(net, str(folder / f"{name}.json"))
    (folder / "torn.json").write_text('{"bus": ')
    return folder


@pytest.mark.parametrize("values", [{}, {"fleet.charger_kw": 3.7}])
def test_networks_are_ranked_by_what_capacity_finds_and_a_bad_file_is_a_row(day, folder, values):
    scenario = day.with_values(values)
    result = feederfleet.screen(scenario, folder / "*.json", **QUICK)
    ranking = result.ranking
    assert list(ranking["network"]) == ["weak.json", "strong.json", "torn.json"]
    assert list(ranking["error"].isna()) == [True, True, False] and "torn.json" in str(result)
    scenario = scenario.with_values({"grid.network": folder / "weak.json"})
    alone = feederfleet.capacity(scenario, strategies=["uncontrolled"], uprate=0, **QUICK).summary
    for key in ("homes", "vehicles", "penetration", "limited_by"):
        assert ranking[key][0] == alone[key]


def test_a_replayed_fleet_draws_what_a_simulated_one_does(day):
    groups = [{"name": "small", "share": 0.4, "charger_kw": 3.7, "plug_in_chance": 0.6}]
    scenario = day.with_values({"fleet.groups": groups, "fleet.start_delay_s": 600, "days": 2})
    inputs, seen = Preparer().prepare(scenario), []
    for vehicles in (40, 9, 0):
        Check("", 3, vehicles, most=60).judged(inputs, lambda solved: seen.append(solved.site_kw))
        play(inputs, Trial("", 3, vehicles), lambda solved: seen.append(solved.site_kw))
        assert seen[-2] == pytest.approx(seen[-1]) and seen[-1].any() == bool(vehicles)


def test_finished_networks_are_not_kept(day):
    alive = {}

    def count(label, _done, _total):
        if (network := label.split()[0]) not in alive:
            gc.collect()
            alive[network] = sum(type(each) is Network for each in gc.get_objects())

    networks = {f"n{n}": build_feeder("feeder21") for n in range(4)}
    feederfleet.screen(day, networks, risk=0.6, confidence=0.6, progress=count)
    assert alive["n3"] == alive["n1"]


def test_the_command_takes_the_files_of_a_shells_pattern(folder, tmp_path):
    files = [str(path) for path in folder.iterdir()]
    options = "--risk 0.6 --confidence 0.6 --set days=1 --set warm_up_days=0"
    options += " --set fleet.trips=monte-carlo --format csv"
    line = ["screen", "--networks", *files, "feeder21", *options.split(), "--out", f"{tmp_path}/s"]
    assert "Of 3 networks" in CliRunner().invoke(app, line, catch_exceptions=False).output
    assert "Not studied" in (tmp_path / "s" / "report.html").read_text()


@pytest.mark.parametrize(("given", "says"), [("*.xlsx", "no file"), ("torn.json", "No network")])
def test_nothing_to_screen_is_an_error(day, folder, given, says):
    with pytest.raises(InputError, match=says):
        feederfleet.screen(day, [folder / given])

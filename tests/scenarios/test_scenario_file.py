import re
import tomllib
from datetime import date, time
from pathlib import Path

import pytest

from feederfleet import InputError, Scenario
from feederfleet.scenarios.reference import reference_page, template
from feederfleet.scenarios.resolved import write_scenario
from feederfleet.scenarios.scenario_file import built_in_names, parse_value, tree

TEXT = 'start = 2026-03-02\ndescription = "Tromsø"\n\n[fleet]\npenetration = 0.4\n'


def problems(**values):
    with pytest.raises(InputError) as caught:
        Scenario(**values)
    return caught.value.problems


def test_every_problem_is_listed_with_its_key_and_mend():
    found = "\n".join(problems(days=0, step_minutes=7, fleet={"penetraton": 1}, strategy="x"))
    assert "days: 0 won't do: it should be greater than or equal to 1" in found
    assert "step_minutes: 7" in found
    assert "fleet.penetraton: there is no such key; did you mean fleet.penetration?" in found
    assert "did you mean charging.strategy?" in found


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"timezone": "Mars/Olympus"}, "timezone: .* no time zone"),
        ({"start": "12.01.2026"}, "start: .*2026-01-12"),
        ({"days": 4000}, "days: .*3660"),
        ({"fleet": 3}, r"write \[fleet\]"),
        ({"Fleet": {}}, "did you mean fleet?"),
        ({"fleet": {"vehicles": 200_001}}, "fleet.vehicles: .*200000"),
        ({"fleet": {"vehicles": 5, "penetration": 1}}, "keep one"),
        ({"fleet": {"battery_kwh": float("nan")}}, "fleet.battery_kwh"),
        ({"fleet": {"min_soc": 75}}, "fleet.min_soc: .*less than or equal to 1"),
        ({"fleet": {"file": 3}}, "fleet.file: give a file's path"),
        ({"fleet": {"groups": [{"name": n, "share": 0.6} for n in "ab"]}}, "more than 1"),
        ({"fleet": {"groups": [{"name": "a", "share": 1, "batery_kwh": 1}]}}, "battery_kwh"),
        ({"format": 2}, "format"),
    ],
)
def test_bad_values_are_refused(values, message):
    assert re.search(message, problems(**values)[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "s.toml").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    expected = Scenario(start=date(2026, 3, 2), description="Tromsø", fleet={"penetration": 0.4})
    assert Scenario.load(tmp_path / "s.toml") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [(TEXT.encode("utf-16"), "save it as UTF-8"), (b"[fleet]\nmin_soc = 0,8", "line 2")],
)
def test_a_file_that_is_not_toml_says_why(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        Scenario.load(tmp_path / "s.toml")


def test_paths_start_from_the_files_folder_and_missing_ones_are_named(tmp_path):
    (tmp_path / "s.toml").write_text('days = 0\n[market]\nfile = "p.csv"')
    with pytest.raises(InputError) as caught:
        Scenario.load(tmp_path / "s.toml")
    assert len(caught.value.problems) == 2
    assert f"market.file: there is no file {tmp_path / 'p.csv'}" in caught.value.problems[1]
    (tmp_path / "p.csv").touch()
    assert Scenario.load(tmp_path / "s.toml", {"days": 1}).market.file == tmp_path / "p.csv"


def test_typed_values_are_toml_or_else_text():
    texts = ["1.5", "true", "2026-01-12", "off-peak", '"7"', "[1, 2]", "a b.csv"]
    values = [1.5, True, date(2026, 1, 12), "off-peak", "7", [1, 2], "a b.csv"]
    assert [parse_value(text) for text in texts] == values


def test_setting_the_count_replaces_the_penetration_and_back():
    counted = Scenario(fleet={"penetration": 1}).with_values({"fleet.vehicles": 5})
    assert counted.fleet.count(homes=160) == 5
    assert counted.with_values({"fleet.penetration": 0.5}).fleet.count(homes=160) == 80


def test_a_group_follows_the_fleet_in_what_it_leaves_unset():
    scenario = Scenario(fleet={"groups": [{"name": "vans", "share": 0.2, "battery_kwh": 90}]})
    changed = scenario.with_values({"fleet.charger_kw": 22, "fleet.groups.1.share": 0.3})
    groups = [
        (g.name, g.share, g.battery_kwh, g.charger_kw) for g in changed.fleet.resolved_groups()
    ]
    assert groups == [("vans", 0.3, 90, 22), ("other", 0.7, 60, 22)]


def test_a_bare_number_is_the_timers_hour():
    assert Scenario(charging={"off_peak_start": 23.5}).charging.off_peak_start == time(23, 30)


@pytest.mark.parametrize("name", [None, *built_in_names()])
def test_a_written_scenario_reads_back_the_same(tmp_path, name):
    scenario = Scenario.load(name)
    write_scenario(scenario, tmp_path)
    again = Scenario.load(tmp_path / "scenario.toml")
    assert tree(again, defaults=True) == tree(scenario, defaults=True)
    assert again.fleet.count(homes=160) == scenario.fleet.count(homes=160)


def test_the_template_shows_the_true_defaults():
    uncommented = re.sub(r"^# (\w+ = (?!\.\.\.).*)$", r"\1", template(), flags=re.MULTILINE)
    assert "\nbattery_kwh = 60" in uncommented
    for text in (template(), uncommented):
        assert tree(Scenario(**tomllib.loads(text)), True) == tree(Scenario(), True)


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "scenario.md"
    assert page.read_text("utf-8") == reference_page(), "run `make docs`"

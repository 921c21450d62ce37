import os
from pathlib import Path

import numpy as np
import pytest

from feederfleet.errors import InputError
from feederfleet.grid.networks.network import open_network
from feederfleet.grid.networks.opendss.script import read_script
from feederfleet.grid.settings import GridSettings


def opened(path, **keys):
    return open_network(GridSettings(network=path, **keys))


def test_a_model_keeps_its_names_ratings_and_places(model):
    network = opened(model())
    assert [network.name(label) for label in network.branch_labels] == [
        *("Trunk", "Main", "Lateral", "Service", "Reg", "Elm")
    ]
    assert network.line_ratings_a.tolist() == [250, 250, 100, 160]
    loads = network.consumers.load_table.set_index("name")
    assert loads.phases.to_dict() == {"Mill": "ab bc ca", "Farm": "c", "Lights": "a", "Ovens": "ab"}
    assert loads.homes.tolist() == [0, 0, 1, 4]
    assert network.layout.buses.y.tolist() == [0, 0, 0, 0, 100, 100, 100]


def test_opening_runs_and_writes_nothing(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = model(
        f"DOScmd touch {tmp_path}/ran",
        f"Set editor=touch DataPath={tmp_path} recorder=yes tracecontrol=yes demand=yes",
        "RegControl.Reg.debug=yes",
        "New LoadShape.S 2 1 [1 2] act=dblsave",
        "New EnergyMeter.M Line.Trunk 1 save",
        "New Monitor.M Line.Trunk action=save",
        *("Solve", "Exp voltages", "Show voltages", "Save circuit", "FileEdit x", "Plot profile"),
        "Solve mode=yearly number=100000000",
        "CD model",
    )
    before = sorted(tmp_path.rglob("*"))
    note = opened(path).notes[0]
    assert sorted(tmp_path.rglob("*")) == before and Path.cwd() == tmp_path
    assert "doscmd, export, show, save, fileedit, plot, solve over time" in note
    assert str(tmp_path) not in read_script(path).text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("New Generator.G bus1=Mill userm=evil.so", "line 28: usermodel would load a library"),
        ("CapControl.Bank.eventlog=no evil.so", "line 28: usermodel would load a library"),
        ("Nwe Line.X", 'Master.dss, line 28: OpenDSS has no command "Nwe"'),
        ("New Line.X bus1=Mill lenght=2", 'line 28: a line has no property "lenght"'),
        ("New Line.X bus1=Mill linecode=None4", "line 28: OpenDSS says: .*None4"),
        ("Redirect Loads.dss", 'line 28: there is no file "Loads.dss"'),
        ("Redirect master.dss", "line 28: Master.dss redirects to itself"),
        ("New LoadShape.S mult=(file=places.csv)", "line 28: data row 1 of Places.csv has no"),
        ("New Isource.I bus1=Mill", 'line 28: elements of the class "isource" are not modelled'),
        ("New Load.L bus1=Mill kw=@much", "line 28: the variable @much is not set"),
        ("New Load.L phases=1 bus1=Mill.1.7 kv=7.2", "line 28: load L returns to node 7"),
        ("BusCoords Codes/LineCodes.dss", "line 28: .* has no row such as"),
        ("Reduce", "line 28: reduce changes the circuit"),
        ("Set VoltageBases=[12.47 0.48]\nCalcV", '"Drop" is at 0.44 pu .* add 0.21'),
        ("Clear", "defines no circuit"),
    ],
)
def test_a_bad_model_is_refused_by_file_and_line(model, line, message):
    with pytest.raises(InputError, match=message):
        opened(model(line))


def test_comments_variables_and_other_encodings_read_as_in_opendss(model):
    path = model(
        "/* Load.Ovens.kw=1",
        "Load.Ovens.kw=2 */",
        "Redirect Empty.dss",
        "var @size=(4 5 *)",
        "Edit Load.Ovens kw = @size, pf=1 // kw=3",
        "New object=Load.Süd 1 Homes.2 0.12 2.5 ! by position, für Müller",
    )
    path.with_name("Empty.dss").touch()
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("cp1252"))
    loads = opened(path).consumers.load_table.set_index("name")
    assert loads.p_kw[["Ovens", "Süd"]].tolist() == [20, 2.5]


@pytest.mark.parametrize(
    ("source", "text", "message"),
    [
        ("mult=(file=day.csv)", "0,25\n1\n", "decimal commas"),
        ("csvfile=day.csv", "0,25\n0,75\n", "decimal commas"),
        ("mult=(file=day.csv, col=2)", "1;0,25\n2;0,75\n", "semicolons"),
    ],
)
def test_a_shape_with_decimal_commas_is_refused_and_not_misread(model, source, text, message):
    path = model(f"New LoadShape.Day npts=2 interval=12 {source}")
    path.with_name("day.csv").write_text(text)
    with pytest.raises(InputError, match=f"line 28: day.csv has {message}"):
        opened(path)


def test_loads_follow_their_own_shapes_unless_told_not_to(case, model):
    path = model(
        "New LoadShape.Day npts=4 minterval=10 mult=(file=Shapes\\day.csv, col=2, header=yes)",
        "New LoadShape.Real npts=2 minterval=30 useactual=yes sngfile=shapes\\REAL.sng",
        "Load.Mill.daily=Day",
        "Load.Ovens.yearly=Real",
        "Load.Farm.status=fixed",
        "Load.Lights.enabled=no",
    )
    os.mkdir(path.parent / "shapes")
    (path.parent / "shapes/Day.csv").write_text("t,pu\n1,0.3\n2,0.6\n3,0.9\n4,0\n")
    np.array([5, 8], "<f4").tofile(path.parent / "shapes/real.sng")
    total_kw = case(path).demand(0.5, 0.5, 0.5, step_minutes=15).p_kw.sum(axis=1)
    assert total_kw == pytest.approx(1500 * np.array([0.4, 0.8, 0.1]) + [5, 5, 8] + 120)
    assert case(path, own_profiles=False).demand(0.5).p_kw.sum() == pytest.approx(
        0.5 * (1500 + 120 + 8)
    )


def test_solar_follows_the_sun_and_what_an_open_switch_cuts_off_is_said(case, model):
    path = model(
        "New PVSystem.Roof bus1=Mill kv=12.47 pmpp=300 kva=300",
        "New SwtControl.S Line.Lateral 1 action=open",
    )
    street = case(path)
    assert street.demand(0.0, generation_pu=np.array([0.5])).p_kw.sum() == pytest.approx(-150)
    consumers = street.network.consumers
    assert (consumers.unsupplied_kw, consumers.unsupplied_homes) == (15, 5)
    assert any('bus "Pole", "Drop", "Homes"' in note for note in street.network.notes)


@pytest.mark.parametrize(
    ("name", "text", "converter"),
    [
        ("grid_EQ.xml", "<rdf:RDF/>", "from_cim"),
        ("grid.pfd", "x", "from_pfd"),
        ("case9.m", "function mpc = case9", "from_mpc"),
        ("input.json", '{"version": "1.0", "type": "input", "data": {}}', "power-grid-model-io"),
    ],
)
def test_another_programs_file_is_told_its_converter(tmp_path, name, text, converter):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=converter):
        opened(tmp_path / name)

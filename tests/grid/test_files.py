import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandapower as pp
import pandas as pd
import pytest
from pandapower.control import ConstControl, SplineCharacteristic
from pandapower.timeseries import DFData

from feederfleet.errors import InputError
from feederfleet.grid.networks import files
from feederfleet.grid.networks.layout import stored_layout
from feederfleet.grid.networks.loading import load_net
from feederfleet.grid.networks.network import open_network
from feederfleet.grid.settings import GridSettings


@pytest.fixture
def tripwire(tmp_path, monkeypatch):
    """An object whose module leaves a file behind if it is ever imported."""
    marker = tmp_path / "imported"
    (tmp_path / "tripwire.py").write_text(f"open({str(marker)!r}, 'w').close()\nThing = dict\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield {"_module": "tripwire", "_class": "Thing", "_object": "{}"}
    assert not marker.exists()


@pytest.fixture
def saved(net):
    return json.loads(pp.to_json(net))


def load(saved, folder):
    (folder / "net.json").write_text(json.dumps(saved))
    return load_net(folder / "net.json")


@pytest.mark.parametrize("suffix", ["json", "xlsx"])
def test_a_saved_network_reads_back_the_same(random_net, agrees_with_runpp, save, tmp_path, suffix):
    net = random_net(5)
    pp.set_user_pf_options(net, trafo_model="pi")
    agrees_with_runpp(net, save(net, tmp_path / f"net.{suffix}"))


@pytest.mark.parametrize("power_flow", ["balanced", "three-phase"])
def test_a_results_network_solves_the_same_here_and_in_pandapower(
    case, random_net, tmp_path, power_flow
):
    before = case(random_net(3), power_flow=power_flow)
    before.network.save(tmp_path)
    after = case(tmp_path / "network.json", power_flow=power_flow)
    vm_pu = [each.grid.solve(each.demand(1.0)).vm_pu[0] for each in (before, after)]
    net = pp.from_json(tmp_path / "network.json")
    (pp.runpp if power_flow == "balanced" else pp.runpp_3ph)(net, numba=False)
    theirs = net.res_bus.vm_pu if power_flow == "balanced" else net.res_bus_3ph.vm_a_pu
    np.testing.assert_allclose(vm_pu, [theirs[before.network.buses]] * 2, atol=1e-5)
    assert stored_layout(tmp_path).links == before.network.layout.links
    assert pp.create_line(net, *before.network.buses[:2], 1, "NAYY 4x50 SE")


def test_a_named_module_is_refused_and_never_imported(saved, tripwire, tmp_path):
    saved["_object"]["name"] = [{"deep": tripwire}]
    with pytest.raises(InputError, match=r"tripwire\.Thing"):
        load(saved, tmp_path)


def test_a_module_named_inside_a_table_is_refused_too(saved, tripwire, tmp_path):
    table = json.loads(saved["_object"]["load"]["_object"])
    table["data"][0][0] = tripwire
    saved["_object"]["load"]["_object"] = json.dumps(table)
    with pytest.raises(InputError, match=r"tripwire\.Thing"):
        load(saved, tmp_path)


def test_a_module_named_in_a_workbook_is_refused(net, save, tripwire, tmp_path):
    ConstControl(net, "load", "p_mw", 0)
    save(net, tmp_path / "net.xlsx")
    book = openpyxl.load_workbook(tmp_path / "net.xlsx")
    book["controller"]["B2"] = json.dumps(tripwire)
    book.save(tmp_path / "net.xlsx")
    with pytest.raises(InputError, match=r"tripwire\.Thing"):
        load_net(tmp_path / "net.xlsx")


def test_a_path_in_place_of_a_table_is_not_opened(saved, tmp_path):
    (tmp_path / "other.json").write_text(saved["_object"]["load"]["_object"])
    saved["_object"]["load"]["_object"] = str(tmp_path / "other.json")
    with pytest.raises(InputError, match="can't be read"):
        load(saved, tmp_path)


def test_other_controllers_are_left_out_and_said_to_be(net, tmp_path):
    ConstControl(net, "load", "p_mw", 0, "a", DFData(pd.DataFrame({"a": [1.0]})))
    pp.to_json(net, str(tmp_path / "net.json"))
    network = open_network(GridSettings(network=tmp_path / "net.json"))
    assert network.net.controller.empty
    assert "1 other controllers are left out" in network.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("net.p", "x", "pickle"),
        ("net.json", '{"a": 1}', "no bus table"),
        ("net.json", '{"_class": "pandapowerNet", "_obj', "can't be read"),
        ("net.xlsx", "not a workbook", "can't be read"),
    ],
)
def test_other_files_are_refused_with_the_reason(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_net(tmp_path / name)


def test_too_many_buses_are_refused(net, tmp_path):
    pp.create_buses(net, 20_000, 0.4)
    pp.to_json(net, str(tmp_path / "net.json"))
    for network in (net, tmp_path / "net.json"):
        with pytest.raises(InputError, match="20,000 buses"):
            load_net(network)


def test_a_file_is_refused_by_its_size_and_a_workbook_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 10_000)
    (tmp_path / "net.json").write_text(" " * 20_000)
    with zipfile.ZipFile(tmp_path / "net.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "net.json", "sheet.xml")
    for name in ("net.json", "net.xlsx"):
        with pytest.raises(InputError, match="1 GiB"):
            load_net(tmp_path / name)


@pytest.mark.parametrize(
    "name", ["runpp", "os", "create_empty_network", "sorted_from_json", "case33"]
)
def test_only_pandapowers_own_networks_can_be_named(name):
    with pytest.raises(InputError, match="has no network"):
        load_net(f"pandapower:{name}")


def test_a_missing_file_is_named_with_the_choices():
    with pytest.raises(InputError, match=r"feeder12.*feeder21-mv"):
        load_net("feeder12")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("release", ["2.1.0", "2.14.11", "3.1.2"])
def test_files_of_earlier_releases_solve_as_in_pandapower(real_data, case, release):
    path = real_data / "networks" / f"pandapower-{release}.json"
    prepared = case(path)
    flow = prepared.grid.solve(prepared.demand(1.0, generation_pu=np.ones(1)))
    net = pp.from_json(str(path))
    pp.runpp(net, numba=False, run_control=True)
    assert flow.vm_pu[0] == pytest.approx(net.res_bus.vm_pu.sort_index().to_numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "vm_pu"), [("pandapower-1x.xlsx", 0.99124), ("element-sheets-only.xlsx", 0.99366)]
)
def test_old_and_hand_made_workbooks_are_read(case, name, vm_pu):
    prepared = case(Path(__file__).with_name("workbooks") / name)
    assert prepared.grid.solve(prepared.demand(1.0)).vm_pu.min() == pytest.approx(vm_pu, abs=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_an_impedance_that_depends_on_the_tap_is_read(
    random_net, save, tmp_path, agrees_with_runpp
):
    net = random_net(0)
    curve = SplineCharacteristic(net, [-2, 0, 2], [3.0, 6.0, 12.0])
    net.trafo[["tap_pos", "tap_dependent_impedance", "vk_percent_characteristic"]] = (
        1,
        True,
        curve.index,
    )
    agrees_with_runpp(net, save(net, tmp_path / "net.json"))


def test_a_workbook_with_a_far_off_cell_is_refused_by_that_cell(case, tmp_path):
    book = openpyxl.load_workbook(
        Path(__file__).with_name("workbooks") / "element-sheets-only.xlsx"
    )
    book["line"]["XFD1048576"] = "note"
    book.save(tmp_path / "net.xlsx")
    with pytest.raises(InputError, match="XFD1048576"):
        case(tmp_path / "net.xlsx")

import pandapower as pp
import pytest

from feederfleet.errors import InputError
from feederfleet.grid.metering import bus_points
from feederfleet.grid.networks.bus_names import BusNames
from feederfleet.grid.placement import place

BUSES = BusNames([5, 6, 7, 8, 9, 10], ["Mill", "5", "Pole", "pole", "", "634"])


@pytest.mark.parametrize(
    ("bus", "position"),
    [
        (5, 0),
        (" MILL", 0),
        ("5", 1),
        ("9", 4),
        ("pole", 3),
        ("bus 5", 0),
        ('bus "5"', 1),
    ],
)
def test_an_integer_is_an_index_and_text_is_first_a_name(bus, position):
    assert BUSES.position(bus, "key") == position


@pytest.mark.parametrize(
    ("bus", "message"),
    [
        ("POLE", 'key: several buses are called "POLE". Give one by its index 7, 8'),
        ("Mil", 'no bus "Mil". Did you mean "Mill"'),
        (634, 'write "634" in quotes'),
        ("", 'no bus "". Give a name such as "634", or an index such as 10'),
    ],
)
def test_an_unknown_or_ambiguous_bus_is_refused_with_the_mend(bus, message):
    with pytest.raises(InputError, match=message):
        BUSES.position(bus, "key")


def test_a_number_in_a_key_or_header_is_pandapowers_index_before_it_is_a_name(net, case):
    net.bus.loc[[4, 5], "name"] = "3", "4001"
    prepared = case(net)
    table = {"3": 1, "node 19": 2, "4001": 3, 18: 1}
    assert sorted(place(prepared.grid, 7, table, 1).bus) == [3, 5, 5, 5, 18, 18, 18]
    assert [p.position for p in bus_points(prepared.network, ["bus_3", "bus_4001"])] == [3, 5]


def test_errors_and_notes_name_elements_as_their_owner_does(net, case):
    pp.create_storage(net, 3, 0.01, 0.02, name="Barn")
    assert any('off: storage "Barn"' in note for note in case(net).network.notes)
    net.load["name"] = ["Inn", "Home", "Home", *[None] * 17]
    net.load.loc[[0, 2, 3], "homes"] = -1
    with pytest.raises(InputError, match=r'of load "Inn", "Home" \(index 2\), 3 is not'):
        case(net)

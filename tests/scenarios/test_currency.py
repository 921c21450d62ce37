import pandas as pd
import pytest

from feederfleet import InputError, Scenario
from feederfleet.readers.read import read
from feederfleet.readers.settings import Source
from feederfleet.scenarios.prices import currency_of, price_notes, require_battery_price


def prices(header):
    hours = pd.date_range("2026-01-10", "2026-01-16", freq="h")
    return pd.DataFrame({"time": hours, header: 40.0 + hours.hour})


def label_of(header, label):
    reading = read("prices", prices(header), Source(), "UTC")
    return currency_of(Scenario(market={"currency": label}).market, reading)


@pytest.mark.parametrize(
    ("header", "label", "shown"),
    [
        ("price", None, None),
        ("price", " zł ", "zł"),
        ("price (EUR/MWh)", None, "EUR"),
        ("price (EUR/MWh)", "€", "€"),
        ("price ($/MWh)", "CAD", "CAD"),
        ("price (NOK/MWh)", "kr.", "kr."),
    ],
)
def test_costs_take_the_settings_label_or_else_the_files(header, label, shown):
    assert label_of(header, label) == shown


@pytest.mark.parametrize(("named", "label"), [("EUR", "NOK"), ("$", "EUR"), ("CAD", "USD")])
def test_a_label_that_contradicts_the_price_file_is_refused(named, label):
    with pytest.raises(InputError, match=rf'market\.currency is "{label}".*converts nothing'):
        label_of(f"price ({named}/MWh)", label)


@pytest.mark.parametrize("label", ["", "<b>EUR", "=A1", "[red]", "{money}", "a\nb", "E" * 21])
def test_a_label_that_could_be_markup_or_a_formula_is_refused(label):
    with pytest.raises(InputError, match=r"market\.currency: give up to 20 letters"):
        Scenario(market={"currency": label})


def test_synthetic_prices_under_another_name_are_said_to_be_at_the_euros_level():
    assert "in euros" in price_notes(Scenario(market={"currency": "NOK"}).market, None)[-1]
    assert len(price_notes(Scenario(market={"currency": "€"}).market, None)) == 1


def test_the_default_battery_price_is_refused_under_a_label_far_from_the_euro():
    fleet = Scenario(fleet={"discharge_kw": 7}).fleet
    require_battery_price(fleet, "€")
    with pytest.raises(InputError, match=r"fleet\.battery_price_per_kwh in kr"):
        require_battery_price(fleet, "kr")

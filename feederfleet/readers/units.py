"""The units of each quantity, and how they are spelt."""

import re
from dataclasses import dataclass
from typing import Any

from feederfleet.readers.names import CURRENCIES, has, words


@dataclass(frozen=True)
class Unit:
    """tidy = (value - zero) * factor, divided by the interval's hours if it is a sum over it."""

    name: str
    spelling: str  # a pattern over a header's words
    factor: float = 1.0
    zero: float = 0.0
    summed: bool = False

    def tidy(self, values: Any) -> Any:
        return (values - self.zero) * self.factor


PRICES = ("day_ahead", "real_time")
_CENTS = "(?:c|ct|cents?|p|pence|ore|rp|分) (?:per )?(?:kwh|千瓦时|度)"
_CO2 = "(?:co 2 (?:eq?)?)? (?:per)?"
# The first unit of each quantity is the tidy one. Where several match, the last is meant.
UNITS = {
    "distance": (
        Unit("km", "km|kilomet(?:er|re)s?|公里|千米"),
        Unit("mi", "mi|miles?|trpmiles|英里", 1.609344),
        Unit("m", "m|met(?:er|re)s|(?<!千)米", 1e-3),
    ),
    "energy": (
        Unit("kWh", "kwh|kw h|千瓦时|(?<![一-龥])度"),
        Unit("Wh", "wh", 1e-3),
        Unit("MWh", "mwh|兆瓦时", 1e3),
    ),
    "duration": (
        Unit("h", "h|hrs?|hours?|小时"),
        Unit("min", "mins?|minutes?|分钟", 1 / 60),
        Unit("s", "s|secs?|seconds?|秒", 1 / 3600),
    ),
    "load": (
        Unit("kW", "kw|kilowatts?|千瓦"),
        Unit("W", "w|watts?", 1e-3),
        Unit("MW", "mw|megawatts?|兆瓦", 1e3),
        Unit("GW", "gw", 1e6),
        Unit("万kW", "万 (?:kw|千瓦)", 1e4),
        Unit("kWh", "kwh|kw h|千瓦时|(?<![一-龥])度", summed=True),
        Unit("Wh", "wh", 1e-3, summed=True),
        Unit("MWh", "mwh|mw h|兆瓦时", 1e3, summed=True),
        Unit("万kWh", "万 (?:kwh|千瓦时)", 1e4, summed=True),
        Unit("GWh", "gwh", 1e6, summed=True),
    ),
    "temperature": (
        Unit("°C", "(?:deg )?c|celsius|摄氏度?"),
        Unit("°F", "(?:deg )?f|fahrenheit|华氏度?", 5 / 9, 32),
        Unit("K", "k|kelvin", 1, 273.15),
        Unit("0.1 °C", "0 1 (?:deg )?c", 0.1),
    ),
    "humidity": (Unit("%", "percent|pct"), Unit("fraction", "fraction", 100)),
    "rain": (
        Unit("mm", "mm|毫米"),
        Unit("in", "in$|inch|inches", 25.4),
        Unit("0.1 mm", "0 1 mm", 0.1),
    ),
    "irradiance": (
        Unit("W/m²", "w m 2"),
        Unit("kW/m²", "kw m 2", 1e3),
        Unit("Wh/m²", "wh m 2", summed=True),
        Unit("kWh/m²", "(?:kwh|kw hr) m 2", 1e3, summed=True),
        Unit("J/m²", "j m 2", 1 / 3600, summed=True),
        Unit("J/cm²", "j cm 2", 1e4 / 3600, summed=True),
        Unit("MJ/m²", "mj m 2", 1e6 / 3600, summed=True),
    ),
    "carbon": (
        Unit("g/kWh", f"g {_CO2} kwh|kg {_CO2} mwh"),
        Unit("kg/kWh", f"kg {_CO2} kwh|(?:t|tonnes?) {_CO2} mwh", 1e3),
        Unit("lb/MWh", f"lbs? {_CO2} mwh", 0.45359237),
    ),
    "price": (
        Unit("per MWh", "mwh|mwhr|mw hr|mw h|兆瓦时"),
        Unit("per kWh", "kwh|kw h|千瓦时|(?<![一-龥])度", 1e3),
        Unit("cents per kWh", _CENTS, 10),
    ),
}
_SPELLINGS = "|".join(unit.spelling for units in UNITS.values() for unit in units)
_ANY_UNIT = f"(?:{CURRENCIES})? (?:{_SPELLINGS})".replace(" ", " ?")
_CURRENCY_SIGNS = {"dollar": "$", "yen": "¥", "rmb": "CNY"}


def quantity(role: str) -> str:
    if role in PRICES:
        return "price"
    return "load" if role.startswith("bus_") else role.split("_")[0]


def currency(text: str) -> str | None:
    found = re.search(rf"\b(?:{CURRENCIES})\b", words(text))
    return _CURRENCY_SIGNS.get(found[0], found[0].upper()) if found else None


def is_unit(cell: str) -> bool:
    """Whether a cell holds a unit and nothing else."""
    return cell.strip("[]() ") == "%" or bool(re.fullmatch(_ANY_UNIT, words(cell)))


def stated_unit(role: str, text: str) -> Unit | None:
    text = text.replace("%", " percent").replace("¢", " c")
    found = [unit for unit in UNITS[quantity(role)] if has(text, unit.spelling)]
    return found[-1] if found else None

"""Settings of the market, of what the aggregator knows of it, and of the network's tariff."""

from datetime import time
from itertools import combinations
from typing import Annotated, Literal, Self
from unicodedata import category

from pydantic import BaseModel, Field, field_validator, model_validator

from feederfleet.common.settings import STRICT, ClockTime
from feederfleet.readers.settings import Zone

_LONGEST_CURRENCY = 20
_DAY_MINUTES = 24 * 60


class MarketSettings(BaseModel):
    """The market's rules, and what the aggregator knows and minimises."""

    model_config = STRICT

    currency: str | None = None
    """What to call the prices' money, such as "NOK"; nothing is converted. Unset: the file's."""
    interval_minutes: Literal[15, 30, 60] | None = None
    """Length of a market interval. Unset: that of the prices."""
    settlement: Literal["paper", "single-price"] = "paper"
    """Whether an unused bid is lost and penalised, or is sold back at the real-time price."""
    gate_closure: ClockTime = time(12)
    """When bids for the next day are due. Its prices are published an hour later."""
    gate_timezone: Zone | None = None
    """The zone of the market's clock, for `gate_closure`. Unset: the feeder's."""
    carbon_price: float = Field(0, ge=0, le=1e6)
    """What strategies count for a tonne of CO2, by the price file's `carbon`. It isn't billed."""
    unused_penalty: float = Field(0.3, ge=0, le=100)
    """Price of bid energy left unused, as a share of the day's highest day-ahead price."""
    uncharged_penalty: float = Field(0.5, ge=0, le=10)
    """Price of energy missing to a full battery, as a share of the day's highest price."""
    stored_value: float = Field(1, ge=0, le=2)
    """Worth to the plan of a stored kWh, as a share of its mean cost with tariff and losses."""
    imbalance_weight: float | None = Field(None, ge=0, le=1)
    """Weight in the plan of `imbalance_cost` beside `schedule_cost`. At 1 it minimises
    `total_cost`. Unset: 1 at a single price, and 0.25 under the paper's settlement."""
    foresight: Literal["none", "day-ahead", "perfect"] = "none"
    """What the bid knows: history alone; tomorrow's day-ahead prices; trips and load as well."""
    bid: Literal["stochastic", "deterministic"] = "stochastic"
    """One bid for several drawn futures, or the paper's bid for the expected one."""
    scenarios: int | None = Field(None, ge=1, le=200)
    """Futures drawn for each bid. Unset: 8, falling to 1 as a larger fleet averages itself out."""
    cvar_weight: float = Field(0, ge=0, le=1)
    """Weight of the dearest futures' mean cost (CVaR) in the stochastic bid."""
    cvar_level: float = Field(0.9, ge=0, lt=1)
    """Share of the futures that don't count as the dearest."""
    trip_forecast: Literal["lstm", "monte-carlo"] = "lstm"
    """The trip model that strategies are given."""
    solver: str = "highs"
    """Any solver that Pyomo has, such as "cplex". All but "highs" bypass the accelerator."""
    gap: float = Field(0.001, gt=0, le=0.5)
    """Proven distance from the optimum at which a solve stops."""
    time_limit_s: float = Field(60, gt=0)
    """Time after which a solve is given up, and vehicles charge by urgency."""

    @field_validator("currency")
    @classmethod
    def _check_currency(cls, label: str | None) -> str | None:
        # Letters and currency signs can't be markup or a formula, wherever they are shown.
        if label is not None and not (
            0 < len(label := label.strip()) <= _LONGEST_CURRENCY
            and all(c in " ." or category(c).startswith(("L", "M", "Sc")) for c in label)
        ):
            raise ValueError(
                f'give up to {_LONGEST_CURRENCY} letters or currency signs, such as "NOK" or "€"'
            )
        return label


class BandSettings(BaseModel):
    """Hours with a network charge of their own."""

    model_config = STRICT

    start: ClockTime
    """Local clock time at which it begins."""
    end: ClockTime
    """When it ends, which may be past midnight. At its start, it lasts all day."""
    per_kwh: float = Field(ge=0, le=1e6)
    """The charge on a kWh drawn, in place of `tariff.per_kwh`."""
    days: Literal["weekdays", "weekends"] | None = None
    """The calendar days on which it applies. Unset: all."""
    months: tuple[Annotated[int, Field(ge=1, le=12)], ...] | None = Field(None, min_length=1)
    """The months in which it applies, from 1 to 12. Unset: all."""

    def covers(self) -> tuple[set[int], set[int], set[int]]:
        """Its months, days of the week and minutes of the day, each counted from 0."""
        start, end = (60 * moment.hour + moment.minute for moment in (self.start, self.end))
        minutes = range(start, end if end > start else end + _DAY_MINUTES)
        days = {"weekdays": range(5), "weekends": range(5, 7), None: range(7)}[self.days]
        months = {month - 1 for month in self.months or range(1, 13)}
        return months, set(days), {minute % _DAY_MINUTES for minute in minutes}


class TariffSettings(BaseModel):
    """The network's charges, in the currency of the prices."""

    model_config = STRICT

    per_kwh: float = Field(0, ge=0, le=1e6)
    """The charge on a kWh drawn outside the bands."""
    export_per_kwh: float = Field(0, ge=0, le=1e6)
    """The charge on a kWh exported."""
    peak_per_kw: float = Field(0, ge=0, le=1e9)
    """The monthly charge on the peak of the home fleet, and of each station; pro rata by day."""
    bands: tuple[BandSettings, ...] = Field((), max_length=300)
    """Hours with a charge of their own, each a [[tariff.bands]] table."""

    def peak_per_kwh(self, month_days: float) -> float:
        """The peak charge on each kWh of a load that is constant all month."""
        return self.peak_per_kw / (24 * month_days)

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        covered = enumerate((band.covers() for band in self.bands), 1)
        for (first, one), (second, other) in combinations(covered, 2):
            if not any(map(set.isdisjoint, one, other)):
                raise ValueError(f"bands {first} and {second} overlap; shorten one")
        return self

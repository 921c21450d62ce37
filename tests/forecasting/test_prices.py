import numpy as np
import pandas as pd
import pytest

from feederfleet.forecasting.prices import UsualPrices, forecast_spread, synthetic_prices


def prices(start, end, zone="Europe/Copenhagen"):
    return synthetic_prices(pd.Timestamp(start, tz=zone), pd.Timestamp(end, tz=zone))


def test_an_hour_has_the_same_synthetic_price_in_every_range():
    day = prices("2026-10-25", "2026-10-26")
    assert len(day) == 25
    pd.testing.assert_frame_equal(day, prices("2025", "2027").loc[day.index], check_freq=False)


def test_synthetic_prices_cover_a_range_that_is_off_the_hour():
    table = prices("1969-12-31 23:20", "1970-01-01 01:10", "Asia/Kolkata")
    assert list(table.index.strftime("%H:%M")) == ["23:00", "00:00", "01:00"]


def test_synthetic_prices_are_like_those_of_eastern_denmark():
    table = prices("2020", "2030")
    spread = table["real_time"] - table["day_ahead"]
    by_hour = table["day_ahead"].groupby(table.index.hour).mean()
    assert table["day_ahead"].mean() == pytest.approx(34.1, abs=2)
    assert by_hour.idxmin() == 3
    assert by_hour[19] > by_hour.max() - 1
    assert spread.std() == pytest.approx(27.5, abs=6)
    assert spread.abs().median() < spread.std() / 3
    assert spread.autocorr() == pytest.approx(0.6, abs=0.15)


def test_a_day_ahead_forecast_learns_a_cheap_noon_across_a_gap_and_a_clock_change():
    times = pd.date_range("2024-03-20", "2024-04-03", freq="15min", tz="CET")
    hour = times.hour + times.minute / 60
    price = pd.Series(200 + 100 * np.cos(np.pi * (hour - 1) / 12), times)
    forecast = UsualPrices().forecast(price[:1100].drop(times[300:400]), times[1100:])
    assert forecast == pytest.approx(price[1100:].to_numpy())


def test_with_no_history_nights_are_expected_to_be_cheap():
    times = pd.date_range("2024", periods=24, freq="h")
    assert UsualPrices().forecast(pd.Series(0.0, times[:0]), times).argmin() == 3


def test_the_spread_fades_and_a_spike_is_not_believed():
    def forecast(spread, count):
        return forecast_spread(50 + spread, np.full(len(spread), 50.0), 1, count)

    spread = np.tile([-10.0, 10.0], 100)
    assert forecast(spread, 3) == pytest.approx([7, 4.9, 3.43])
    assert forecast(np.append(spread, 5000), 1) == pytest.approx([7])
    assert forecast(np.append(spread, np.nan), 1) == pytest.approx([4.9])
    assert forecast(np.array([]), 2).tolist() == [0, 0]


def test_price_forecasts_beat_repeating_the_past_on_real_prices(real_data):
    table = pd.read_csv(real_data / "prices/dk2-2019-2020.csv", index_col=0, parse_dates=True)
    price = table["day_ahead"].tz_convert("CET")
    days = price.to_numpy().reshape(-1, 24)
    forecast = [
        UsualPrices().forecast(price[:hour], price.index[hour : hour + 24])
        for hour in range(7 * 24, len(price), 24)
    ]
    assert np.abs(forecast - days[7:]).mean() < 0.9 * np.abs(days[6:-1] - days[7:]).mean()

    real_time, day_ahead = table[["real_time", "day_ahead"]].to_numpy().T
    hours = np.arange(400, len(table), 5)
    forecast = [forecast_spread(real_time[:hour], day_ahead[:hour], 1, 1)[0] for hour in hours]
    spread = (real_time - day_ahead)[hours]
    assert np.nanmean((forecast - spread) ** 2) < 0.85 * np.nanmean(spread**2)

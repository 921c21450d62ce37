import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from feederfleet.forecasting.cache import cached, fingerprint
from feederfleet.forecasting.load.settings import LoadSettings


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDERFLEET_CACHE", str(tmp_path / "cache"))
    return Mock(return_value=({"sizes": (1, 2)}, {"weights": np.arange(3)}))


def test_a_second_call_gets_the_same_without_fitting(fit):
    first, second = cached("load", "a", fit), cached("load", "a", fit)
    assert fit.call_count == 1
    assert first[0] == second[0]
    assert second[1]["weights"].tolist() == [0, 1, 2]


def test_a_corrupt_entry_is_fitted_again_once(fit, tmp_path):
    cached("load", "a", fit)
    next((tmp_path / "cache").iterdir()).write_bytes(b"rubbish")
    for _ in range(2):
        assert cached("load", "a", fit)[0] == {"sizes": [1, 2]}
    assert fit.call_count == 2


def test_an_unwritable_cache_does_not_stop_a_fit(fit, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert cached("load", "a", fit)[0] == {"sizes": [1, 2]}


def test_two_fits_at_once_leave_one_whole_entry(fit, tmp_path):
    both = threading.Barrier(2)

    def slow():
        both.wait(30)
        return fit()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: cached("load", "a", slow), range(2)))
    cached("load", "a", fit)
    assert fit.call_count == 2
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_fingerprints_follow_content():
    table = pd.DataFrame({"load": [1.0, 2.0]}, pd.date_range("2024", periods=2, tz="UTC"))
    different = [
        (table,),
        (table + 1e-9,),
        (table.tz_convert("Europe/Oslo"),),
        (table.rename(columns={"load": "rain"}),),
        (table, LoadSettings()),
        (table, LoadSettings(country="NO")),
        (np.zeros((2, 3)),),
        (np.zeros((3, 2)),),
        ("ab", "c"),
        ("a", "bc"),
    ]
    assert len({fingerprint(*parts) for parts in different}) == len(different)
    assert fingerprint(table.copy(), {"a": 1, "b": 2}) == fingerprint(table, {"b": 2, "a": 1})

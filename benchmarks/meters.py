"""A synthetic year of half-hourly readings from 1,000 meters, read from scratch."""

import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import Row, best_seconds, show
from feederfleet.readers.read import read
from feederfleet.readers.settings import Source

ZONE = "Europe/London"


def write_export(path: Path, meters: int) -> float:
    """In local time, with one reading in a thousand lost. Gives the energy of the others."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2025", "2026", freq="30min", tz=ZONE, inclusive="left")
    stamps = pa.array(times.strftime("%Y-%m-%d %H:%M:%S"))
    energy_kwh, plain = 0.0, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("wb") as file:
        file.write(b"timestamp,meter_id,kWh\n")
        for meter in range(meters):
            kept = stamps.filter(rng.random(len(times)) > 0.001)
            kwh = rng.gamma(1.5, 0.15, len(kept)).round(3)
            columns = {"time": kept, "meter": pa.repeat(f"M{meter:06}", len(kept)), "kWh": kwh}
            pyarrow.csv.write_csv(pa.table(columns), file, plain)
            energy_kwh += kwh.sum()
    return energy_kwh


def write_wide_export(path: Path, meters: int) -> float:
    """The like with a column a meter."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2025", "2026", freq="30min", tz=ZONE, inclusive="left")
    kwh = rng.gamma(1.5, 0.15, (meters, len(times))).round(3)
    kwh[rng.random(kwh.shape) < 0.001] = np.nan
    columns = {f"M{n:06} (kWh)": pa.array(own, from_pandas=True) for n, own in enumerate(kwh)}
    pyarrow.csv.write_csv(pa.table({"time": times.strftime("%Y-%m-%d %H:%M"), **columns}), path)
    return np.nansum(kwh)


def ours(path: Path) -> tuple[float, float, float]:
    """Seconds, the most memory of the whole process in GB, and the energy that was read."""
    import resource

    started = time.perf_counter()
    reading = read("meters", path, Source(), ZONE)
    seconds = time.perf_counter() - started
    unit = 1 if sys.platform == "darwin" else 1024
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return seconds, peak_gb, reading.facts["energy_kwh"]


def measure(meters: int = 1000) -> Iterator[Row]:
    layouts = {"a row a reading": (write_export, 2), "a column a meter": (write_wide_export, 6)}
    for layout, (write, times_pandas) in layouts.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "meters.csv"
            energy_kwh = write(path, meters)
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                seconds, peak_gb, read_kwh = fresh.submit(ours, path).result()
            np.testing.assert_allclose(read_kwh, energy_kwh)
            rival_s = best_seconds(partial(pd.read_csv, path), 1)
        work = f"Read a year of half hours from {meters:,} meters, {layout}"
        rival = "pandas.read_csv, which leaves the times as text"
        yield Row(work, seconds, rival, rival_s, target=1 / times_pandas)
        yield Row(f"{work}: memory", peak_gb, "the limit", 2, target=1, unit="GB")


if __name__ == "__main__":
    show(measure())

import gzip
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from feederfleet.errors import InputError
from feederfleet.readers import files
from feederfleet.readers.read import read
from feederfleet.readers.settings import Source

TIMES = pd.date_range("2024-01-01", periods=30, freq="h")
LOAD = pd.DataFrame({"time": TIMES, "load_kw": np.arange(30) % 7 + 1.125})
LINES = LOAD.to_csv(index=False).splitlines()
COLUMNS = {"time": TIMES.astype(str).tolist(), "load": LOAD["load_kw"].tolist()}
WRITERS = {
    "a.xlsx": lambda path: LOAD.to_excel(path, startrow=3, startcol=1, index=False),
    "a.parquet": lambda path: LOAD.set_index("time").to_parquet(path),
    "records.json": lambda path: LOAD.to_json(path, orient="records", date_unit="ms"),
    "split.json": lambda path: LOAD.to_json(path, orient="split", date_format="iso"),
    "a.jsonl": lambda path: LOAD.to_json(path, orient="records", lines=True, date_format="iso"),
    "columns.json": lambda path: path.write_text(json.dumps({"site": 1, "hourly": COLUMNS})),
    "a.csv.gz": LOAD.to_csv,
    "a.zip": LOAD.to_csv,
    "unpacked.csv.gz": lambda path: LOAD.to_csv(path, compression=None),
    "gzipped.csv": lambda path: LOAD.to_csv(path, compression="gzip"),
    "zipped.csv": lambda path: LOAD.to_csv(path, compression="zip"),
    "headless.csv": lambda path: LOAD.to_csv(path, header=False, index=False),
}
FRAMES = {
    "column": LOAD,
    "index": LOAD.set_index("time").rename_axis(None),
    "series": pd.Series(LOAD["load_kw"].to_numpy(), TIMES),
    "aware": LOAD.set_index("time").tz_localize("UTC").tz_convert("Asia/Tokyo"),
    "periods": LOAD.set_index("time").to_period(),
    "objects": LOAD.astype(object),
    "text": LOAD.astype(str),
    "arrow": LOAD.convert_dtypes(dtype_backend="pyarrow"),
}


def assert_is_the_load(reading):
    assert reading.table.index.equals(TIMES.tz_localize("UTC"))
    np.testing.assert_array_equal(reading.table["load"], LOAD["load_kw"])


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_load(read("load", tmp_path / name, Source(), "UTC"))


@pytest.mark.parametrize("name", FRAMES)
def test_frames_take_the_same_path_and_stay_unchanged(name):
    before = FRAMES[name].copy()
    assert_is_the_load(read("load", FRAMES[name], Source(), "UTC"))
    assert FRAMES[name].equals(before)


def test_a_workbook_with_two_such_sheets_needs_one_named(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Readings of two meters"]}).to_excel(book, sheet_name="Notes")
        LOAD.assign(load_kw=9).to_excel(book, sheet_name="North")
        LOAD.to_excel(book, sheet_name="South")
    with pytest.raises(InputError, match=r'"North", "South".*sheet = '):
        read("load", path, Source(), "UTC")
    assert_is_the_load(read("load", path, Source(sheet="South"), "UTC"))


def test_a_table_of_metadata_and_a_row_of_units_are_not_data(read_text):
    above = ["latitude,longitude,elevation", "52.5,13.4,38", "", "time,load", ",MW"]
    assert read_text("load", above + LINES[1:]).facts["max"] == 7125


def test_skipped_rows_are_listed_by_reason_and_line(read_text):
    lines = ["Meter 7", *LINES, "Total,120"]
    lines[4], lines[9], lines[14] = "soon,3", lines[9][:19], lines[14] + ",5"
    assert read_text("load", lines).facts["skipped_lines"] == {
        "no time": [5],
        "no value": [10],
        "more cells than the header": [15],
        "a totals row": [33],
    }


def test_unquoted_decimal_commas_between_commas_are_refused(refusal):
    assert "more cells than the header" in refusal("load", "\n".join(LINES).replace(".", ","))


def test_an_open_quotation_mark_swallows_no_rows(refusal):
    lines = [f"{line},ok" for line in LINES]
    lines[5] = lines[5].replace("ok", '"12 inch')
    assert "quotation mark in line 6" in refusal("load", lines)


def test_a_line_may_be_longer_than_a_cell_may(read_text):
    filler = "".join(f",{letter * 50_000}" for letter in "xyz")
    assert_is_the_load(read_text("load", [LINES[0] + ",a,b,c", LINES[1] + filler, *LINES[2:]]))


def test_the_encoding_can_be_set(read_text):
    lines = ["время,нагрузка", *LINES[1:]]
    columns = {"load": "нагрузка"}
    assert_is_the_load(
        read_text("load", lines, "UTC", "cp1251", encoding="cp1251", columns=columns)
    )


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"time,load\n",
        b"PK\x03\x04cut",
        b"PAR1cut",
        b"\x1f\x8bcut",
        b'[{"a": 1',
        b"[]",
        b"\xd0\xcf\x11\xe0cut",
        b"<html>\n<p>Sign in</p>",
        pickle.dumps(LOAD),
    ],
    ids=lambda content: repr(content[:8]),
)
def test_what_is_no_table_is_refused_by_name(tmp_path, content):
    (tmp_path / "odd.csv").write_bytes(content)
    with pytest.raises(InputError, match=r"odd\.csv"):
        read("load", tmp_path / "odd.csv", Source(), "UTC")


def test_a_file_over_a_gibibyte_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="1 GiB"):
        read("load", tmp_path / "big.csv", Source(), "UTC")


def test_the_limit_holds_for_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100_000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"0" * 100_001))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "")
        archive.writestr("xl/worksheets/sheet1.xml", "0" * 100_001)
    pd.DataFrame({"load": np.zeros(20_000)}).to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="unpacks to more than the limit"):
            read("load", path, Source(), "UTC")


def test_reading_imports_no_heavy_library():
    code = "import sys, feederfleet.readers.read; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"torch", b"pandapower", b"sklearn", b"scipy", b"numba"} & set(modules.split())


@pytest.mark.parametrize(("encoding", "minus"), [("utf-8", "−"), ("cp1252", "-")])
@pytest.mark.parametrize("header", ["Verbrauch Süd", "Demanda año", "Tromsø"])
def test_a_lone_accented_letter_keeps_its_header(read_text, header, encoding, minus):
    lines = [f"time;{header}", *(f"2024-01-13 {hour:02}:00;{minus}{hour}" for hour in range(24))]
    reading = read_text("load", lines, "UTC", encoding, columns={"load": header})
    assert reading.table["load"].tolist() == [-hour for hour in range(24)]

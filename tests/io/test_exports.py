"""Files as Excel and pandas write them."""

import json

import pandas as pd
import pytest

from errorladder import InputError
from errorladder._io import load, read_frame

COLUMNS = {"city": ["Tromsø", "São Paulo", "Besançon"], "size": [1.5, None, 3.0]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("plain_rows", [0, 40_000])
def test_accents_survive_however_late_they_come(tmp_path, encoding, plain_rows):
    cities = ["Paris"] * plain_rows + [*COLUMNS["city"], "€ é"]
    path = tmp_path / "cities.txt"
    path.write_bytes("".join(f"{c}\tx\r\n" for c in ["city", *cities]).encode(encoding))
    assert read_frame(path)["city"].to_list() == cities


def test_a_code_page_is_never_assumed_in_silence(tmp_path):
    path = tmp_path / "drinks.csv"
    path.write_bytes("size,label\n1,café\n2,tea\n".encode("cp1252"))
    assert any("Windows-1252" in note for note in load(path).notes)


def test_bytes_that_are_no_text_are_refused(tmp_path):
    path = tmp_path / "noise.csv"
    path.write_bytes(bytes(range(256)) * 4)
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_frame(path)


@pytest.mark.parametrize("orient", [None, "records", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_json_from_pandas(tmp_path, orient, indent):
    path = tmp_path / "table.json"
    pd.DataFrame(COLUMNS, index=[7, 10, 2]).to_json(path, orient=orient, indent=indent)
    assert read_frame(path).select(*COLUMNS).to_dict(as_series=False) == COLUMNS


def test_json_with_a_list_for_each_column(tmp_path):
    path = tmp_path / "table.json"
    path.write_text(json.dumps(COLUMNS), encoding="utf-16")
    assert read_frame(path).to_dict(as_series=False) == COLUMNS


def test_one_record_with_a_list_of_objects_is_one_row(tmp_path):
    path = tmp_path / "chat.jsonl"
    path.write_text(json.dumps({"label": 1, "turns": [{"says": "hi"}, {"says": "bye"}]}))
    assert read_frame(path).shape == (1, 2)


def test_pandas_periods_are_times():
    frame = pd.DataFrame({"month": pd.period_range("2024-01", periods=3, freq="M"), "label": 1})
    assert load(frame, time="month").frame["month"].dt.month().to_list() == [1, 2, 3]


def test_pandas_bins_are_categories():
    bins = pd.cut(pd.Series([1, 2, 8, 9, None] * 4), [0, 5, 10])
    table = load(pd.DataFrame({"age": bins, "label": bins}))
    assert table.classes == ("(0, 5]", "(5, 10]")
    assert table.inputs == {"age": "category"}

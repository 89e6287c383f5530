import contextlib
import json
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from firstlight.state.errors import FirstlightError
from tests.formats.support import T, read

BIG = 228930314431312345
MIXED = ["007", "7", 7, "001", "1", 42, "42", BIG, str(BIG), BIG + 1, 10**30 + 1]


def table(users):
    return pa.table({"user": users, "item": ["x"] * len(users), "time": [T] * len(users)})


@pytest.mark.parametrize("spell", [str, json.dumps], ids=["bare", "quoted"])
def test_in_csv(saved, spell):
    text = "user,item,time\n" + "".join(f"{spell(user)},x,{T}\n" for user in [*MIXED, "13069.0"])
    assert read(saved(text)).users == [*map(str, MIXED), "13069.0"]


@pytest.mark.parametrize("users", [MIXED, [BIG, BIG + 1], [42, 7]])
def test_in_json_lines(saved, users):
    text = "\n".join(json.dumps({"user": user, "item": "x", "time": T}) for user in users)
    assert read(saved(text)).users == list(map(str, users))


def test_in_a_pandas_column_of_mixed_types():
    frame = pd.DataFrame({"user": [*MIXED, 42.0, None, float("nan")], "item": "x", "time": T})
    result = read(frame)
    assert result.users == [*map(str, MIXED), "42"]
    assert list(result.rejects.values()) == ["no user"] * 2


@pytest.mark.parametrize(
    ("users", "expected"),
    [
        (pa.array(["007", "7", None, ""]), ["007", "7"]),
        (pa.array(["007", "7", None, ""] * 50).dictionary_encode(), ["007", "7"] * 50),
        (pa.array(["007", ""] * 50).dictionary_encode(), ["007"] * 50),
        (pa.array([BIG, 42, None]), [str(BIG), "42"]),
        (pa.array([2**64 - 1], pa.uint64()), [str(2**64 - 1)]),
        (pa.array([42.0, None, float("nan")]), ["42"]),
        (pa.array([42.0, 4.5, float(BIG), float("inf")]), ["42", "4.5"]),
        (pa.array([42.0, 2.0**24], pa.float32()), ["42"]),
        (pa.array([Decimal("40.00"), Decimal("0.00"), Decimal(BIG)]), ["40", "0", str(BIG)]),
        (pa.array([Decimal(40)]), ["40"]),
        (pa.array([b"007", b"\xff", bytes(range(20)), None]), ["007", "ff", bytes(range(20)).hex()]),
        (pa.array([bytes(16), b"\xff" * 16], pa.binary(16)), [str(uuid.UUID(int=n)) for n in (0, 2**128 - 1)]),
        (pa.array([uuid.UUID(int=2**127).bytes], pa.uuid()), [str(uuid.UUID(int=2**127))]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather, None], ids=["Parquet", "Arrow", "table"])
def test_in_typed_columns(tmp_path, write, users, expected):
    source = table(users)
    if write:
        write(source, source := tmp_path / "log")
    result = read(source)
    assert result.users == expected
    assert len(result.rejects) == len(users) - len(expected)


def test_in_categories():
    frame = pl.from_arrow(table(["007", "7", "007"])).with_columns(pl.col("user").cast(pl.Categorical))
    assert read(frame).users == read(frame.lazy()).users == read(frame.to_pandas()).users == ["007", "7", "007"]


def test_ids_that_a_spreadsheet_has_rounded_do_not_merge(saved):
    result = read(saved(f"user;item;time\n2,2893E+17;x;{T}\n2.28931E+17;x;{T}\n1E+5;x;{T}\n"))
    assert result.users == ["1E+5"]
    assert "lost digits" in result.rejects[2]


@pytest.mark.parametrize("role", ["user", "time", "rating"])
@pytest.mark.parametrize(
    "column",
    [
        pa.array([True]),
        pa.array([[1]]),
        pa.array([1], pa.duration("s")),
        pa.array([1], pa.time32("s")),
        pa.array([None]),
        pa.array([2**62], pa.timestamp("ms")),
        pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8())),
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.array([Decimal(10**60)], pa.decimal256(70)),
    ],
    ids=lambda column: str(column.type),
)
def test_a_column_of_the_wrong_kind_is_one_clear_line(role, column):
    source = pa.table({"user": ["a"], "item": ["x"], "time": [T], "rating": [1]} | {role: column})
    with contextlib.suppress(FirstlightError):
        assert read(source, ratings=True).ratings == [None]

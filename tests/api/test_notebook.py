"""Results and settings as a notebook has them."""

from datetime import timedelta
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import firstlight
from firstlight import Detector, FirstlightError
from firstlight.embedding.scorer import embedded_settings
from firstlight.operators.settings import ScoringSettings
from tests.api.rig import MARKUP
from tests.core.logs import START_S

UTC_NS = pl.Datetime("ns", "UTC")


def test_forecasts_have_their_outcomes_and_users_their_records(log):
    result = firstlight.replay(log, rising=True, horizon="30d", rising_probability=0.1, ticks=5)
    forecasts, alerts = result.forecasts, result.alerts
    assert forecasts["timestamp"].dtype == alerts["timestamp"].dtype == alerts["closes"].dtype == UTC_NS
    links = log.group_by("user", "item").agg(at=pl.from_epoch(pl.col("timestamp").min()).dt.replace_time_zone("UTC"))
    closes = pl.col("timestamp") + timedelta(days=30)
    gained = links.join(forecasts, on="item").group_by("item").agg(right=(pl.col("at") <= closes).sum() - 3)
    checked = forecasts.join(gained, on="item", maintain_order="left").with_columns(known=closes <= links["at"].max())
    assert checked["gained"].is_not_null().equals(checked["known"])
    closed = checked.filter("known")
    assert (closed["gained"] == closed["right"]).all()
    for row in range(0, len(closed), 37):
        peers, own = closed["gained"][max(row - 999, 0) : row + 1], closed["gained"][row]
        assert closed["rose"][row] == (((peers < own).mean() + (peers <= own).mean()) / 2 >= 0.9)
    assert closed["rose"].any()

    detector = Detector(rising=True, horizon="30d")
    detector.add_table(log)
    for user, record in result.users.select("user", "rising_record").head(3).rows():
        assert detector.user(user)["rising_record"]["record"] == record != 1


@pytest.mark.parametrize(
    ("ids", "kind"),
    [([7, 2**60 + 1], "int64"), (["7", "8"], "str"), ([7.0, 8.5], "float64"), (np.array([7, 8], np.int16), "int16")],
)
def test_pandas_gets_ids_typed_as_they_came(ids, kind, tmp_path):
    log = pd.DataFrame({"user_id": ids, "item_id": "x", "ts": START_S})
    log.to_parquet(tmp_path / "log.parquet")
    for source in log, pl.from_pandas(log), pa.table(log), tmp_path / "log.parquet":
        users = firstlight.replay(source, ticks=1).to_pandas()
        assert users["user"].dtype == kind
        assert log["user_id"].map(users.set_index("user")["links"]).tolist() == [1, 1]


def test_uuids_come_back_as_uuids():
    log = pd.DataFrame({"user": [UUID(int=1), UUID(int=2)], "item": "x", "ts": START_S})
    for source in log, pa.table(log):
        assert set(firstlight.replay(source, ticks=1).to_pandas()["user"]) == set(log["user"])


@pytest.mark.parametrize(("written", "read"), [("7", 7), ("007", "007")])
def test_ids_from_text_are_integers_only_if_they_are_spelled_so(written, read, tmp_path):
    (tmp_path / "log.csv").write_text(f"user,item,timestamp\n{written},x,{START_S}\n")
    result = firstlight.replay(tmp_path / "log.csv")
    assert result.to_pandas()["user"].tolist() == [read]
    assert result.to_pandas("alerts").empty
    with pytest.raises(FirstlightError, match="no table 'forecasts'"):
        result.to_pandas("forecasts")


def test_large_ids_stay_exact_beside_nulls(log):
    numbered = log.with_columns(pl.col("user", "item").rank("dense").cast(pl.Int64) + 2**60)
    alerts = firstlight.replay(numbered, rising=True, rising_probability=0.1, ticks=5).to_pandas("alerts")
    assert alerts["item"].dtype == "Int64" and alerts["item"].isna().any()
    assert set(alerts["item"].dropna()) <= set(numbered["item"])


def test_the_summary_keeps_ids_as_text(replayed):
    html = replayed._repr_html_()
    assert f"{replayed.summary['alerting']} users alerting" in html
    assert MARKUP not in html and "&lt;" in html


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (timedelta(weeks=2), "14d"),
        (pd.Timedelta("90min"), "90min"),
        (np.timedelta64(36 * 3600 * 10**9, "ns"), "36h"),
        (timedelta(milliseconds=1500), "1500000us"),
    ],
)
def test_a_duration_may_be_a_timedelta(given, text):
    scoring = embedded_settings({"window": given})[ScoringSettings]
    assert (scoring.window, scoring.window_ns) == (text, pd.Timedelta(given).value)


def test_ids_may_come_in_any_iterable():
    series = pd.Series([1, 2]), pd.Series([1.0, 2.0]), pl.Series(["1", "2"]), pa.array([1, 2]), np.array([1, 2])
    for ids in *series, {2, 1}, range(1, 3), iter([1, 2]), {1: 0, 2: 0}.keys():
        assert embedded_settings({"ignore_user": ids})[ScoringSettings].ignore_user == ("1", "2")
    assert embedded_settings({"ignore_item": UUID(int=1)})[ScoringSettings].ignore_item == (str(UUID(int=1)),)
    with pytest.raises(FirstlightError, match="--window must be a duration"):
        Detector(window=timedelta(days=-1), max_wait=timedelta(seconds=1))

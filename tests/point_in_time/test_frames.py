"""What goes in and what comes out: libraries, types of ids and times, snapshots and files."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import firstlight
from firstlight import FirstlightError
from firstlight.cli.main import cli

DAY = 86_400
START = 19_000 * DAY
LOG = pl.DataFrame(
    [(1, 10, START), (2, 10, START + DAY), (1, 20, START + DAY), (3, 10, START + 3 * DAY), (1, 10, START + 4 * DAY)],
    {"user_id": pl.Int32, "item_id": pl.Int64, "ts": pl.Int64},
    orient="row",
)
ROWS = pl.DataFrame(
    {
        "user": [1, 1, None, 9, 1],
        "item": [10, 10, 20, 99, 10],
        "timestamp": [START + days * DAY for days in (4, 1, 2, 2, 0)],
        "label": list("abcde"),
    }
)


def test_a_row_knows_only_what_came_strictly_before_it():
    found = firstlight.features(LOG, ROWS)
    assert_frame_equal(found.select(ROWS.columns), ROWS)
    assert found.select("user_links", "item_degree", "item_age_seconds", "item_speed").rows() == [
        (2, 3, 4 * DAY, 0.75),
        (1, 1, DAY, 1),
        (0, 1, DAY, 1),
        (0, 0, None, None),
        (0, 0, None, None),
    ]


def test_each_library_gets_its_own_table_back():
    expected = firstlight.features(LOG, ROWS)
    assert firstlight.features(LOG, ROWS.to_arrow()).to_pylist() == expected.to_dicts()
    assert_frame_equal(firstlight.features(LOG, ROWS.lazy()), expected)
    theirs = ROWS.to_pandas().set_axis([7, 7, 3, 2, 1]).astype({"item": "category"})
    theirs["timestamp"] = pd.to_datetime(theirs["timestamp"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    found = firstlight.features(LOG.to_pandas(), theirs)
    pd.testing.assert_frame_equal(found[theirs.columns], theirs)
    assert len(theirs.columns) == len(ROWS.columns)
    assert_frame_equal(pl.from_pandas(found.drop(columns=theirs.columns)), expected.drop(ROWS.columns))
    indexed = firstlight.features(LOG, theirs.set_index(["item", "timestamp"]))
    assert indexed["item_degree"].tolist() == expected["item_degree"].to_list()


@pytest.mark.parametrize("rows", [ROWS, ROWS.clear(), ROWS.clear().to_pandas()], ids=["some", "none", "none in pandas"])
@pytest.mark.parametrize(("kept", "dropped"), [("user", "item"), ("item", "user")])
def test_one_id_gives_only_its_own_features(rows, kept, dropped):
    found = firstlight.features(LOG, rows[[kept, "timestamp"]], rising=True)
    assert len(found) == len(rows)
    assert {name.partition("_")[0] for name in found.columns} & {kept, dropped} == {kept}
    assert ("item_forecast" in found.columns) == (kept == "item")


def test_the_frame_may_use_the_logs_names_or_the_usual_ones():
    log, expected = LOG.rename({"user_id": "who"}), firstlight.features(LOG, ROWS)["user_links"]
    for rows in ROWS, ROWS.rename({"user": "who"}):
        assert firstlight.features(log, rows, user="who", rule="paper")["user_links"].equals(expected)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (None, {}, "either --at"),
        (ROWS, {"every": "1d"}, "either --at"),
        (ROWS.drop("timestamp"), {}, "column of times"),
        (ROWS.drop("user", "item"), {}, "column of users"),
        (ROWS.with_columns(timestamp=pl.Series([START, START, None, START, START])), {}, "row 3 .*no time"),
        (ROWS.with_columns(item=pl.lit(2.0**60)), {}, "row 1 .*too large"),
        (ROWS.with_columns(item_degree=0), {}, "already has a column 'item_degree'"),
        ([1, 2], {}, "not list"),
        (ROWS, {"staleness": "5"}, "like 1%"),
        (ROWS, {"staleness": 0.05}, "like 1%"),
        (ROWS, {"since": "2026-01-01"}, "no events within"),
        (ROWS, {"ticks": 5}, "no setting"),
        (None, {"every": "1ms"}, "the limit is"),
    ],
)
def test_what_cannot_be_joined_is_refused(rows, settings, message):
    with pytest.raises(FirstlightError, match=message):
        firstlight.features(LOG, rows, **settings)


def test_ids_that_match_nothing_and_rejected_events_are_reported(caplog):
    firstlight.features(pl.concat([LOG, LOG.clear(1)]), ROWS.with_columns(item=pl.format("sku-{}", "item")))
    assert "No item of the frame is in the log: it has ids such as 'sku-10', and the log '20'" in caplog.text
    assert "Left out 1 record" in caplog.text and "No user" not in caplog.text


def test_snapshots_have_a_row_for_everyone_with_links_so_far():
    found = firstlight.features(LOG, every=timedelta(days=2))
    days = [datetime.fromtimestamp(START + days * DAY, UTC) for days in (2, 2, 4, 4, 4, 6, 6, 6)]
    assert found["timestamp"].to_list() == days
    assert found.select("user", "user_links").rows() == [(1, 2), (2, 1), *[(1, 2), (2, 1), (3, 1)] * 2]
    assert found["user"].dtype == pl.Int32
    assert_frame_equal(found, firstlight.features(LOG, found.select("user", "timestamp"), staleness=0))
    items = firstlight.features(LOG.cast({"item_id": str}).to_pandas(), every="2d", per="item", retain="2d")
    assert items[["item", "item_degree"]].to_numpy().tolist() == [["10", 2], ["20", 1], ["10", 1], ["10", 2]]
    assert isinstance(firstlight.features(LOG.to_arrow(), every="2d"), pa.Table)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "arrow"])
def test_the_command_writes_the_same_to_parquet(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    rows = ROWS.with_columns(item=pl.format("0{}", "item"), weight=0.5)
    log = LOG.with_columns(item_id=pl.format("0{}", "item_id"))
    log.write_csv("log.csv")
    getattr(rows, {"jsonl": "write_ndjson", "arrow": "write_ipc"}.get(suffix, f"write_{suffix}"))(f"rows.{suffix}")
    said = CliRunner().invoke(cli, ["features", "log.csv", "--at", f"rows.{suffix}", "--out", "new/out.parquet"])
    assert said.output == "5 rows written to new/out.parquet\n"
    assert_frame_equal(pl.read_parquet("new/out.parquet"), firstlight.features(log, rows))


@pytest.mark.parametrize(
    ("at", "out", "message"),
    [("log.csv", "log.csv", "also an input"), ("log.csv", ".", "is a folder"), ("junk", "out", "cannot read")],
)
def test_the_command_refuses_in_one_line_and_leaves_nothing(tmp_path, monkeypatch, at, out, message):
    monkeypatch.chdir(tmp_path)
    LOG.write_csv("log.csv")
    (tmp_path / "junk").write_text("junk")
    said = CliRunner().invoke(cli, ["features", "log.csv", "--at", at, "--out", out])
    assert said.exit_code == 1 and message in said.output and said.output.count("\n") == 1
    assert sorted(file.name for file in tmp_path.iterdir()) == ["junk", "log.csv"]

import gzip
import sys

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from firstlight.state.errors import FirstlightError
from tests.formats.support import SECOND, T, read, utc
from tests.formats.test_event_types import WRITERS, written
from tests.formats.test_files import log_of


@pytest.mark.parametrize("kind", WRITERS)
def test_the_names_of_hive_folders_are_columns(saved, tmp_path, kind):
    content = written(pl.DataFrame({"user": ["a"], "url": "http://x"}), kind)
    for item in ("007", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"):
        saved(content, f"date=2024-03-15/item_id={item}/part-0")
    for source in (tmp_path, tmp_path / "*" / "*" / "part-0"):
        result = read(source)
        assert result.events == [("a", item, utc(2024, 3, 15)) for item in ("007", "a/b")]
        assert list(result.rejects.values()) == ["no item"]


def test_a_files_own_columns_come_before_its_folders(saved, tmp_path):
    saved(log_of("a"), "date=2024-03-15/user=b/log.csv")
    assert read(tmp_path).events == [("a", "x", T * SECOND)]
    assert read(tmp_path, time="date").times == [utc(2024, 3, 15)]


def test_a_query_joins_a_date_from_folders(saved, tmp_path):
    saved("user,item\na,x\n", "year=2024/month=3/day=15/log.csv")
    query = "SELECT user, item, make_date(year::INT, month::INT, day::INT) AS time FROM events"
    assert read(tmp_path, query=query).times == [utc(2024, 3, 15)]


def test_rotated_logs_are_read_and_other_files_are_reported(saved, tmp_path, caplog):
    logs = ["a.csv", "a.csv-20240316", "a.csv.1", "a.csv.2.gz", "a.csv.2024-03-15", "a.inter", "a.log.2024-03-15_10"]
    others = ["a.csv.bak", "a.csv.md5", "a.item", "README", "_SUCCESS"]
    for name in logs + others:
        saved(gzip.compress(log_of(name).encode()) if name.endswith("gz") else log_of(name), name)
    assert read(tmp_path).users == logs
    assert all(f"{name}'" in caplog.text for name in others)


def test_a_delta_table_is_read_as_it_now_stands(tmp_path, monkeypatch):
    table = tmp_path / "likes"
    rows = pl.DataFrame({"user": ["a", "erased", "b"], "item": ["x y", "x y", "z"], "time": T})
    write_deltalake(table, rows.to_arrow(), partition_by=["item"])
    DeltaTable(table).delete("\"user\" = 'erased'")
    for source in (table, tmp_path, table / "*" / "*.parquet"):
        assert read(source).events == [("a", "x y", T * SECOND), ("b", "z", T * SECOND)]
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(FirstlightError, match=r"Delta table.*\[delta\]"):
        read(table)


def test_a_delta_table_whose_files_may_hold_deleted_rows_is_refused(tmp_path):
    rows = pl.DataFrame({"user": ["a"], "item": "x", "time": T}).to_arrow()
    write_deltalake(tmp_path, rows, configuration={"delta.enableDeletionVectors": "true"})
    with pytest.raises(FirstlightError, match="Delta table.*deletionVectors"):
        read(tmp_path)


@pytest.mark.parametrize(("mark", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/commit", "Hudi")])
def test_other_tables_are_refused_by_name(saved, tmp_path, mark, kind):
    saved("{}", f"likes/{mark}")
    saved(log_of("a"), "likes/data/part-0")
    for source in ("", "likes", "likes/data", "likes/data/*"):
        with pytest.raises(FirstlightError, match=kind):
            read(tmp_path / source)

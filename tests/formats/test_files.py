import bz2
import gzip
import io
import lzma
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from backports import zstd
from pyarrow import feather, parquet

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats import tables
from firstlight.stream.formats.log import Log
from firstlight.stream.formats.settings import ReadSettings
from tests.formats.support import NOW_NS, SECOND, T, read

TABLE = pa.table({"user": ["a", "b", None, "d"], "item": ["x"] * 4, "time": [T] * 4})


def written(write):
    sink = io.BytesIO()
    write(TABLE, sink)
    return sink.getvalue()


def write_stream(table, sink):
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)


FORMATS = {
    "CSV": TABLE.to_pandas().to_csv(index=False).encode(),
    "JSON Lines": TABLE.to_pandas().to_json(orient="records", lines=True).encode(),
    "Parquet": written(lambda table, sink: parquet.write_table(table, sink, row_group_size=3)),
    "Arrow": written(feather.write_feather),
    "Arrow stream": written(write_stream),
}


def log_of(user):
    return f"user,item,time\n{user},x,{T}\n"


def long_window_zstd(content):
    """As `zstd --long=31` writes from a pipe, which does not show how small the content is."""
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(content) + packer.flush()


COMPRESSIONS = {
    "none": bytes,
    "gzip": gzip.compress,
    "bzip2 -1": lambda content: bz2.compress(content, 1),
    "xz": lzma.compress,
    "zstd --long": long_window_zstd,
    "pzstd": lambda content: b"P*M\x18\4\0\0\0\0\0\0\0" + zstd.compress(content),
}


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_known_by_its_content_in_a_file_or_a_pipe(saved, monkeypatch, name, compression):
    monkeypatch.setattr(tables, "BATCH_ROWS", 2)
    content = COMPRESSIONS[compression](FORMATS[name])
    for source in (saved(content), "-"):
        with Path(saved(content)).open() as piped:
            monkeypatch.setattr(sys, "stdin", piped)
            result = read(source)
        assert (result.users, result.rejects) == (["a", "b", "d"], {4 if name == "CSV" else 3: "no user"})
    log = Log([saved(content)], ReadSettings(), ratings=False, now_ns=NOW_NS)
    assert sum(chunk.read_bytes for chunk in log) == log.total_bytes == len(content)


def test_joined_gzip_files_are_read_to_the_end(saved):
    assert read(saved(gzip.compress(log_of("a").encode()) + gzip.compress(f"b,x,{T}\n".encode()))).users == ["a", "b"]


def test_folders_and_globs_are_read_in_order_without_what_exports_leave_behind(saved, tmp_path):
    saved(log_of("b"), "[logs]/day=2/part-0.CSV")
    saved(f'{{"userId": "a", "itemId": "x", "ts": {T}}}', "[logs]/day=1/part-0.json")
    saved("", "[logs]/day=1/part-1.json")
    for junk in ("_SUCCESS", ".part-0.crc", "README.txt", "chart.png", "~$open.csv"):
        saved("junk", f"[logs]/{junk}")
    assert read(tmp_path / "[logs]").users == ["a", "b"]
    assert read([tmp_path / "**" / "*.CSV", tmp_path / "*"]).users == ["b", "a"]


def test_a_reject_says_where_it_was_and_shows_the_start_of_the_record(saved):
    path = saved(log_of("a") + ",x," + "y" * 5000 + "\n")
    (chunk,) = Log([path], ReadSettings(), ratings=False, now_ns=NOW_NS)
    assert chunk.rejects.to_dicts() == [
        {"source": str(path), "line": 3, "reason": "no user", "record": ",x," + "y" * 997}
    ]


def test_nested_columns_and_a_named_index(tmp_path):
    nested = pa.table({"user": [{"id": 1, "age": 3}, None], "event": [{"item": "x", "time": T}] * 2})
    parquet.write_table(nested, tmp_path / "log")
    indexed = pd.DataFrame({"user": [1], "item": "x"}, index=pd.to_datetime([T], unit="s").rename("time"))
    assert read(nested).events == read(tmp_path / "log").events == read(indexed).events == [("1", "x", T * SECOND)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no events"),
        (b"\xef\xbb\xbf\r\n", "has no events"),
        (b"user,item,time\n", "has no events"),
        (b"user,item,time\na,x,soon\n", "no usable events; line 2, 'a,x,soon': the time is not understood"),
        (b"PK\x03\x04", "Excel"),
        (log_of("a").encode("utf-16-le"), "--encoding"),
        (gzip.compress(log_of("a").encode() * 1000)[:-20], "damaged or cut short"),
        (lzma.compress(log_of("a").encode())[:-20], "damaged or cut short"),
        (gzip.compress(tarfile.TarInfo("a.csv").tobuf()), "tar archive"),
        (FORMATS["Parquet"][:-20], "damaged or cut short"),
        (FORMATS["Arrow"][:-20], "damaged or cut short"),
    ],
    ids=range(11),
)
def test_an_unusable_file_is_one_clear_line(saved, content, message):
    with pytest.raises(FirstlightError, match=message) as raised:
        read(path := saved(content))
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)


def test_what_is_not_a_log_is_one_clear_line(tmp_path):
    for source, message in [
        (tmp_path / "absent.csv", "no such file"),
        (tmp_path / "*.csv", "no such file"),
        ("", "no such file"),
        (tmp_path, "no log files"),
        ([], "no log was given"),
        ([("a", "x", T)], "a log is a path"),
        (42, "a log is a path"),
        (TABLE.slice(0, 0), "has no events"),
    ]:
        with pytest.raises(FirstlightError, match=message):
            read(source)


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
def test_a_table_whose_text_is_not_utf8_is_refused(kind):
    def table(*users):
        text = pa.array(users, kind).view(pa.string() if kind == pa.binary() else pa.large_string())
        return pa.table({"user": text, "item": ["x", "y"], "time": [T, T]})

    assert [user for user, *_ in read(table(b"a", "é".encode())).events] == ["a", "é"]
    with pytest.raises(FirstlightError, match="damaged"):
        read(table(b"a\xc3", b"\xa9"))  # valid only if the two are taken together

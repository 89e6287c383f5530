"""Small files that stand for huge ones end rightly or are refused, in little memory."""

import json
import subprocess
import sys
import threading

import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats import limits, lines
from firstlight.stream.formats.log import Log
from firstlight.stream.formats.rejects import RejectLog
from firstlight.stream.formats.settings import ReadSettings
from firstlight.stream.runtime.read_ahead import MOST_BYTES, ReadAhead
from tests.formats.support import NOW_NS, T, read

CSV = b"ann,x,%d\n" % T
HEADER = b"user,item,ts\n"
JSON = b'{"user":"ann","item":"x","ts":%d}\n' % T
LONG_ID = "u" * 10**6
MILLION = 10**6

_READ_EACH = """
import json, sys
from firstlight.state.errors import FirstlightError
from firstlight.stream.formats.log import Log
from firstlight.stream.formats.settings import ReadSettings
for path in sys.argv[1:]:
    try:
        chunks = list(Log(path, ReadSettings(), ratings=False, now_ns=2 * 10**18))
        outcome = f"{sum(len(each.events) for each in chunks)} and {sum(each.rejected for each in chunks)} rejects"
    except FirstlightError as error:
        outcome = str(error)
    peak_kib = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(json.dumps([outcome, int(peak_kib) >> 10]), flush=True)
"""


def packed(*parts, compression="zstd"):
    def write(path):
        with pa.CompressedOutputStream(str(path), compression) as file:
            file.writelines(parts)

    return write


def one_long_id(rows, column="user", usual="ann"):
    """In all rows but the last."""
    long = pa.DictionaryArray.from_arrays(pa.array([0] * (rows - 1) + [1], pa.int32()), [LONG_ID, usual])
    return pa.table({"user": ["ann"] * rows, "item": ["x"] * rows, "ts": [T] * rows} | {column: long})


def spelled_out(rows):
    users = pa.chunked_array([pa.array([LONG_ID] * 10)] * (rows // 10) + [pa.array(["ann"])])
    return pa.table({"user": users, "item": ["x"] * (rows + 1), "ts": [T] * (rows + 1)})


def as_parquet(table, **options):
    plain = {"compression": "zstd", "store_schema": False, "write_statistics": False}
    return lambda path: parquet.write_table(table(), path, **plain, **options)


def as_arrow(table):
    def write(path):
        whole = table().combine_chunks()
        with pa.ipc.new_stream(str(path), whole.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
            file.write_table(whole)

    return write


def views(path):
    users = pl.Series([LONG_ID, "ann"]).gather([0] * 1199 + [1])
    pl.DataFrame({"user": users, "item": "x", "ts": T}).write_ipc(path, compression="zstd")


DELTA = {"use_dictionary": False, "column_encoding": {"user": "DELTA_BYTE_ARRAY"}, "data_page_size": 2**30}
OVERSIZED = {
    "blank lines in CSV": (packed(HEADER, CSV, *[b"\n" * MILLION] * 50, CSV), "2 and 0 rejects"),
    "blank lines in JSON": (packed(JSON, *[b"\n" * MILLION] * 20, JSON, compression="gzip"), "2 and 0 rejects"),
    "endless blank lines": (packed(HEADER, CSV, *[b" " * MILLION + b"\n"] * 400), limits.TOO_DENSE),
    "bad CSV lines": (packed(HEADER, CSV, *[b"bad line\n" * MILLION] * 3), "1 and 3000000 rejects"),
    "bad JSON lines": (packed(JSON, b'{"a": bad}\nbad\n' * (MILLION // 2)), "1 and 1000000 rejects"),
    "a document of empty objects": (packed(b"[", JSON, *[b",{}" * MILLION] * 20, b"]"), "one record a line"),
    "a long id in a dictionary": (as_parquet(lambda: one_long_id(5000)), "1 and 4999 rejects"),
    "a long time in a dictionary": (as_parquet(lambda: one_long_id(5000, "ts", str(T))), "1 and 4999 rejects"),
    "a long id as a prefix": (as_parquet(lambda: spelled_out(1000), **DELTA), "1 and 1000 rejects"),
    "a long id spelled out": (as_parquet(lambda: spelled_out(300), use_dictionary=False), limits.TOO_DENSE),
    "a long id in an Arrow dictionary": (as_arrow(lambda: one_long_id(5000)), "1 and 4999 rejects"),
    "a long id in a packed Arrow batch": (as_arrow(lambda: spelled_out(300)), limits.TOO_DENSE),
    "a long id in Arrow views": (views, "1 and 1199 rejects"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_oversized_inputs_take_little_memory(pytestconfig, tmp_path):
    for name, (write, _) in OVERSIZED.items():
        write(tmp_path / name)
    command = [sys.executable, "-c", _READ_EACH, *(tmp_path / name for name in OVERSIZED)]
    output = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, check=True).stdout
    for (name, (_, expected)), line in zip(OVERSIZED.items(), output.splitlines(), strict=True):
        outcome, peak_mib = json.loads(line)
        assert expected in outcome, name
        assert peak_mib < 900, name


@pytest.mark.parametrize(
    ("limit", "line", "message"),
    [("UNUSABLE_RECORDS", b",,\n", "are usable"), ("BROKEN_QUOTES", b'a,"b,c\n', "unclosed quotes")],
)
def test_a_file_of_little_but_junk_is_refused(saved, monkeypatch, limit, line, message):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(FirstlightError, match=message):
        read(saved(HEADER + CSV + line * 500))
    assert len(read(saved(HEADER + CSV * 5000 + line * 500)).events) == 5000


@pytest.mark.parametrize(("start", "good"), [(HEADER, CSV), (b"", JSON)])
def test_lines_keep_their_numbers_across_runs_of_blank_ones(saved, monkeypatch, start, good):
    monkeypatch.setattr(lines, "BLOCK_LINES", 100)
    result = read(saved(start + good * 3 + b"\n" * 1000 + b"bad\n" + good))
    assert (len(result.events), list(result.rejects)) == (4, [1004 + bool(start)])
    with pytest.raises(FirstlightError, match="too many blank lines"):
        read([saved(start + good, "a"), saved(b"\n" * 1000 + start + good, "b")])


def test_bad_json_has_the_same_reasons_in_bulk(saved):
    odd = [b"bad", b"[1]", b"7", b'"a"', b'{"a": bad}', b"{", b'{"a": [}', b"{}", b'{"user": "\xff"}', b""]
    good = [JSON.strip(), b' { "a": {"b": [1, "}"]}, "c": NaN, "d": "\\"", ' + JSON[1:-1] + b"\r"]
    few, many = (read(saved(b"\n".join((good + odd) * times))) for times in (1, 200))
    assert (many.events, list(many.rejects.values())) == (few.events * 200, list(few.rejects.values()) * 200)
    assert len(few.events) == 2


def test_the_first_rejects_of_each_reason_are_kept_and_all_are_counted(saved, monkeypatch, any_blocks):
    monkeypatch.setattr(limits, "KEPT_OF_A_REASON", 2)
    rejects = RejectLog()
    path = saved(HEADER + CSV + CSV[3:] * 50 + b"\n" + CSV.replace(b"x", b""))
    for chunk in Log(path, ReadSettings(), ratings=False, now_ns=NOW_NS):
        rejects.add(chunk.rejects, chunk.left_out)
    assert pl.concat(rejects.kept)["line"].to_list() == [3, 4, 54]
    assert rejects.reasons == {"no user": 50, "no item": 1}


def test_reading_ahead_is_bounded_by_bytes():
    made, first_is_made = [], threading.Event()

    def items():
        for number in range(5):
            made.append(number)
            first_is_made.set()
            yield number

    ahead = ReadAhead(items, size_of=lambda _: MOST_BYTES)
    first_is_made.wait()
    threading.Event().wait(0.1)
    assert made == [0]
    assert list(ahead) == [0, 1, 2, 3, 4]

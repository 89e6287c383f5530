"""Damaged and oversized input: a reject or one clear line, never a traceback, and the neighbours are unharmed."""

import contextlib
import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats import json_columns, limits
from firstlight.stream.formats.records import RecordDecoder
from firstlight.stream.formats.settings import ReadSettings, RecordSettings
from tests.formats.support import NOW_NS, SECOND, T, read, triples
from tests.formats.test_files import FORMATS

GOOD = ("ann", "x", T * SECOND)
CSV = f"ann,x,{T},4".encode()
JSON = json.dumps({"user": "ann", "item": "x", "time": T, "rating": 4}).encode()
TROUBLE = [bytes([byte]) for byte in b'"",,{}[]:\\\0\r\xff\xe9 -.e9%'] + [
    b"null",
    b"9" * 40,
    b"\\ud800",
    b"\xef\xbb\xbf",
]


@st.composite
def damaged(draw, record):
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.integers(0, len(record)))
        added = draw(st.sampled_from(TROUBLE) | st.binary(max_size=3))
        record = record[:place] + added + record[place + draw(st.sampled_from([0, 1, 1, 5, 99])) :]
    return record


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text("0123456789-/:.TZ+ e%{", max_size=24)
anything = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner), max_leaves=3
)
odd_json = st.builds(
    lambda key, field: json.dumps(json.loads(JSON) | {key: field}).encode(),
    st.sampled_from(["user", "item", "time", "rating"]),
    anything,
)


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [(b"user,item,time,rating", CSV, damaged(CSV)), (b"", JSON, damaged(JSON) | odd_json)],
    ids=["CSV", "JSON Lines"],
)
@settings(max_examples=200)
@given(data=st.data())
def test_a_damaged_line_leaves_its_neighbours_alone(saved, header, good, bad, data):
    line = data.draw(bad).replace(b"\n", b"")
    result = read(saved(b"\n".join([header, good, good, line, good, good])), ratings=True)
    assert result.events[:2] == result.events[-2:] == [GOOD] * 2
    assert set(result.rejects) <= {4}
    assert len(result.events) + len(result.rejects) == 5 or not line.strip(b' \t\r\x1a,;|:"')


@pytest.mark.parametrize("line", [b'{\0"user": "ann"}', JSON.replace(b"%d" % T, b'"\\u0000"')])
def test_a_nul_in_json_is_only_a_reject(saved, line):
    result = read(saved(b"\n".join([*[JSON] * 9, line])))
    assert (result.events, list(result.rejects)) == ([GOOD] * 9, [10])


@settings(max_examples=200)
@given(values=st.lists(damaged(JSON) | odd_json, max_size=5))
def test_every_damaged_value_is_accounted_for(values):
    decoder = RecordDecoder(ReadSettings(), RecordSettings(), ratings=True)
    decoder.decode([JSON], NOW_NS)
    decoded = decoder.decode([*values, JSON], NOW_NS)
    assert sorted([*decoded.rows, *(row for row, _ in decoded.rejects)]) == list(range(len(values) + 1))
    assert triples(decoded.events)[-1] == GOOD


@pytest.mark.parametrize("content", [*FORMATS.values(), gzip.compress(FORMATS["CSV"], mtime=0)], ids=[*FORMATS, "gzip"])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(saved, content, data):
    with contextlib.suppress(FirstlightError):
        assert read(saved(data.draw(damaged(content)))).events


@pytest.mark.parametrize("start", [b"user,item,time,rating\n" + CSV, b"\n" + JSON], ids=["CSV", "JSON Lines"])
def test_the_limit_on_a_line_is_exact(saved, start):
    good = start.split(b"\n")[1]
    longest = good.ljust(limits.RECORD_BYTES)
    result = read(saved(b"\n".join([start, longest, longest + b" ", good])))
    assert (result.events, result.rejects) == ([GOOD] * 3, {4: limits.TOO_LONG})


_READ_STANDARD_INPUT = """
from firstlight.state.errors import FirstlightError
from tests.formats.support import read
try:
    print(read("-")[:2])
except FirstlightError as error:
    print(error)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize(
    ("start", "filler", "expected"),
    [
        (b"", b"x", limits.TOO_LONG),
        (b"", b"[", limits.TOO_LONG),
        (JSON + b"\n", b"[", str(([GOOD] * 2, {2: limits.TOO_LONG}))),
    ],
    ids=["first line", "deep", "later line"],
)
def test_a_gigabyte_line_takes_little_memory(pytestconfig, start, filler, expected):
    command = [sys.executable, "-c", _READ_STANDARD_INPUT]
    with subprocess.Popen(
        command, 0, cwd=pytestconfig.rootpath, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        with contextlib.suppress(BrokenPipeError):
            child.stdin.writelines([start, *[filler * 2**20] * 1024, b"\n" + JSON])
        outcome, peak_kib = child.communicate()[0].decode().splitlines()
    assert expected in outcome
    assert int(peak_kib) < 400 * 1024


@settings(max_examples=150)
@given(
    user=st.sampled_from(["ann", 7, 2**60]),
    time=st.sampled_from([T, T + 0.5, T * SECOND + 1, "2024-03-15"]),
    odd=st.lists(odd_json | st.sampled_from([b"", b"{", b" " + JSON, JSON + JSON]), max_size=3),
)
def test_reading_as_columns_agrees_with_reading_by_record(saved, monkeypatch, user, time, odd):
    usual = json.dumps({"user": user, "item": "x", "time": time, "rating": 4}).encode()
    values = [*[usual] * 20, *odd, usual]
    with monkeypatch.context() as patched:
        patched.setattr(json_columns, "SMALL_BYTES", limits.RECORD_BYTES)
        by_record = RecordDecoder(ReadSettings(), RecordSettings(), ratings=True).decode(values, NOW_NS)
    as_columns = read(saved(b"\n".join(values)), ratings=True)
    assert as_columns.events == triples(by_record.events)
    assert list(as_columns.rejects) == [row + 1 for row, _ in by_record.rejects if values[row]]

"""Several workers must read a log exactly as one does."""

import gzip
import json
import pickle
import random
from contextlib import ExitStack, closing

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from firstlight import FirstlightError
from firstlight.config import sections
from firstlight.config.settings import Settings
from firstlight.jobs.sources import Reading
from firstlight.stream.formats import limits, lines, tables
from firstlight.stream.replay import cuts
from firstlight.stream.replay.cuts import Cuts
from firstlight.stream.runtime.settings import TickSettings
from tests.formats.support import T, triples

HEADER = "user,item,time,type,note\n"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 700)
    monkeypatch.setattr(lines, "BLOCK_LINES", 200)
    monkeypatch.setattr(tables, "BATCH_ROWS", 25)
    monkeypatch.setattr(limits, "KEPT_OF_A_REASON", 6)
    monkeypatch.setattr(limits, "KEPT_REJECTS", 10)


def loaded(log, workers, **settings):
    """Each worker's events, and all else that is found. Orders and reports are pickled, as between processes."""
    settings = Settings(sections.REPLAY, settings | {"workers": workers, "ticks": 7})
    events, sources = [[] for _ in range(workers)], {}
    with closing(Reading(log, settings, shared=True)) as reading, ExitStack() as stack:
        loading = reading.loading()
        for tick in loading.ticks:
            loading.reports = []
            for worker, order in enumerate(tick.orders):
                if order:
                    open_source, news = pickle.loads(pickle.dumps(order)) if worker else order
                    if open_source:
                        sources[worker] = stack.enter_context(closing(open_source()))
                    while not (fetched := sources[worker].fetch(news)):
                        pass
                    events[worker] += [event for batch in fetched.batches for event in triples(batch)]
                    loading.reports.append(pickle.loads(pickle.dumps(fetched.report)))
    rejects = [row for kept in reading.rejects.kept for row in kept.rows()], reading.rejects.reasons
    found = reading.filtered, reading.mapping, reading.types.summary(), reading.unmatched
    return events, (rejects, found, loading.cuts.times_ns().tolist())


def assert_read_alike(log, is_split=True, **settings):
    (alone,), found_alone = loaded(log, 1, **settings)
    for workers in 2, 9:
        shares, found = loaded(log, workers, **settings)
        assert [event for share in shares for event in share] == alone
        assert found == found_alone
        assert (max(map(len, shares)) < len(alone)) == is_split
    return found_alone


def rows(count=150, seed=0):
    """Some have no user, no item or no time, and some are views."""
    rng = random.Random(seed)
    made = ([f"u{row % 17}", f"i{row}", str(T + rng.randrange(9999)), "like", "x"] for row in range(count))
    for row in made:
        if rng.random() < 0.3:
            column = rng.randrange(4)
            row[column] = "view" if column == 3 else ""
        yield row


def csv_of(records):
    return HEADER + "".join(",".join(row) + "\n" for row in records)


def frame():
    return pl.DataFrame(list(rows()), HEADER.strip().split(","), orient="row")


def arrow_file(table, open_writer=pa.ipc.new_file):
    with open_writer(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table, max_chunksize=20)
    return sink.getvalue().to_pybytes()


CSV, JSON_LINES = csv_of(rows()), frame().write_ndjson()
SPLIT = {
    "CSV": CSV,
    "CSV with a mark, a title, CRLF and no last line end": "\ufeffLikes\n\n" + CSV.replace("\n", "\r\n").rstrip(),
    "CSV with blank lines": CSV.replace("x\nu3,", "x\n" + "\n" * 900 + "u3,"),
    "CSV with lines longer than a block": CSV.replace("x\nu16,", "x" * 2000 + "\nu16,"),
    "CSV with all values quoted": csv_of([f'"{cell}"' for cell in row] for row in rows()),
    "CSV with values on several lines": CSV.replace(",x\n", ',"one\ntwo, ""three""\nfour"\n'),
    "CSV with stray quotes": CSV.replace("x\nu5,", '"x\nu5,') + 'ann,last,"',
    "JSON Lines": JSON_LINES.replace('{"user":"u9"', '\n{"user":u9"'),
    "Arrow": arrow_file(frame().to_arrow()),
}
WHOLE = {
    "gzip": gzip.compress(CSV.encode()),
    "UTF-16": CSV.encode("utf-16"),
    "CR": CSV.replace("\n", "\r"),
    "a JSON document": json.dumps(frame().to_dicts(), indent=1),
    "an Arrow stream": arrow_file(frame().to_arrow(), pa.ipc.new_stream),
}


@pytest.mark.parametrize("saving", [*SPLIT, *WHOLE])
def test_a_file_gives_the_same_events_and_rejects_however_it_is_shared(saved, saving):
    (kept, counts), *_ = assert_read_alike(saved((SPLIT | WHOLE)[saving]), saving in SPLIT, event_type="like")
    assert len(kept) == 10 < counts.total()


def test_lines_keep_their_numbers_in_every_share_of_every_file(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_OF_A_REASON", 1000)
    monkeypatch.setattr(limits, "KEPT_REJECTS", 1000)
    for number, content in enumerate(["", *SPLIT.values(), "", *WHOLE.values(), ""]):
        saved(content, f"{number:02}")
    frame().write_parquet(tmp_path / "05.parquet", row_group_size=10)
    (kept, counts), *_ = assert_read_alike(tmp_path, event_type="like")
    assert len(kept) == counts.total() > 400


def test_a_query_runs_in_every_share(saved):
    assert_read_alike(saved(CSV), query="SELECT user, upper(item) AS item, time FROM events WHERE type = 'like'")


def test_small_row_groups_show_the_order_of_day_and_month_together(tmp_path):
    times = pl.Series(["01/04/2024"] * 20 + ["15/04/2024"] + ["02/04/2024"] * 129)
    parquet.write_table(frame().with_columns(time=times).to_arrow(), tmp_path / "log", 3, use_dictionary=False)
    assert "day-first" in assert_read_alike(tmp_path / "log")[1][1]


@pytest.mark.parametrize("later", [("15/04/2024", "01/04/2024"), (1712 * 10**9, 1712 * 10**6)])
@pytest.mark.parametrize("first", [("2024-03-01", "2024-03-02"), ("", "")])
def test_the_first_times_hold_for_later_shares_wherever_they_stand(saved, tmp_path, first, later):
    for number, written in enumerate((*first, later[0], "2024-03-03", *[later[1]] * 4, "2024-03-04")):
        saved(f"user,item,time\nann,{number},{written}\nbob,{number},{written}\ncy,{number},{first[1]}\n", f"{number}")
    assert_read_alike(tmp_path)


def test_an_ignored_id_is_matched_in_any_share(saved):
    assert assert_read_alike(saved(CSV), ignore_item=["i149", "nothing"])[1][3] == {"ignore_item": ["nothing"]}


VIEWS = HEADER + f"u,i,{T},view,x\n" * 200
SPREAD = csv_of(["u", "i", str(T + day * 86_400), "like", "x"] for day in range(200))


@pytest.mark.parametrize(
    ("contents", "settings", "message"),
    [
        ([HEADER + "u,i,,like,x\n" * 90], {}, "has no usable events; line 2"),
        ([VIEWS + f",i,{T},like,x\n"], {"event_type": "like"}, "has no usable events of type like; line 202"),
        ([CSV, CSV + "u,i,,like,x\n" * 70_000], {}, "few are usable"),
        ([CSV, "a,b\n1,2\n", CSV, b"PK\x03\x04"], {}, "/1: "),
        ([CSV], {"ignore_item": ["I149"]}, "but there is 'i149'"),
        ([SPREAD], {"rising": True, "horizon": "12m"}, "12m"),
    ],
)
def test_a_log_is_refused_in_the_same_words(saved, tmp_path, monkeypatch, contents, settings, message):
    monkeypatch.setattr(limits, "UNUSABLE_RECORDS", 2000)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 700 if len(str(contents)) < 10**5 else 30_000)
    for number, content in enumerate(contents):
        saved(content, str(number))
    said = []
    for workers in 1, 2, 5:
        with pytest.raises(FirstlightError, match=message) as error:
            loaded(tmp_path, workers, **settings)
        said.append(str(error.value))
    assert said == said[:1] * 3


@pytest.mark.parametrize("settings", [TickSettings(ticks=9), TickSettings(every="100s")])
@pytest.mark.parametrize("arranged", [np.copy, np.sort])
def test_cuts_add_up_even_where_shares_sample_their_times_differently(monkeypatch, settings, arranged):
    monkeypatch.setattr(cuts, "_MOST_KEPT", 400)
    monkeypatch.setattr(cuts, "_MOST_SAMPLED", 200)
    times, whole, added = np.random.default_rng(0).integers(0, 10**12, 9000), Cuts(settings), Cuts(settings)
    whole.see(times)
    for part in np.split(arranged(times), [0, 50, 700, 8000]):
        share = added.blank()
        for batch in np.array_split(part, 20):
            share.see(batch)
        added.include(share)
    assert (added.times_ns().tolist(), added.clock_ns(None)) == (whole.times_ns().tolist(), whole.clock_ns(None))

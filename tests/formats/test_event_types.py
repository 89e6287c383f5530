import io
import json

import pandas as pd
import polars as pl
import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats import limits
from firstlight.stream.formats.event_types import TypeCounts
from firstlight.stream.formats.log import Log
from firstlight.stream.formats.records import RecordDecoder
from firstlight.stream.formats.settings import ReadSettings, RecordSettings
from tests.formats.support import NOW_NS, T, read

WRITERS = {
    "CSV": pl.DataFrame.write_csv,
    "JSON Lines": pl.DataFrame.write_ndjson,
    "JSON": pl.DataFrame.write_json,
    "Parquet": pl.DataFrame.write_parquet,
    "Arrow": pl.DataFrame.write_ipc,
}


def events_of(**columns):
    """An event a row, by users u0, u1 and so on."""
    users = [f"u{row}" for row in range(len(next(iter(columns.values()))))]
    return pl.DataFrame({"user": users, "item": "x", "ts": T} | columns)


def written(table, kind):
    WRITERS[kind](table, content := io.BytesIO())
    return content.getvalue()


def json_lines(*extras):
    records = ({"user": f"u{row}", "item": "x", "ts": T} | extra for row, extra in enumerate(extras))
    return "\n".join(map(json.dumps, records))


def taken(source, ratings=False, **settings):
    """The users who link, and those who withdraw a link."""
    links, removals = [], []
    for chunk in Log(source, ReadSettings(**settings), ratings=ratings, now_ns=NOW_NS):
        assert not chunk.rejected
        for user, removed in zip(chunk.events.user.to_list(), chunk.events.removals(), strict=True):
            (removals if removed else links).append(user)
    return links, removals


@pytest.mark.parametrize(
    ("kept", "links", "removals", "left_out"),
    [
        (
            "",
            "like purchase view unknown unlock discover download under_review",
            "unlike dislike UNLIKE un-like unfollow unstar Unstarred post_unliked unlikePost like_removed"
            " star.deleted remove_from_favourites thumbs_down downvote",
            "remove_from_cart removeFromWishlist delete_comment refund remove_dislike",
        ),
        ("like", "like", "unlike dislike unliked remove_like", "Like view unfollow remove_from_cart"),
        ("like_post", "like_post", "unlike_post unlike", "unlike_comment"),
        ("poke", "poke", "unpoke", "unlike"),
        ("purchase", "purchase", "", "remove_from_cart unlike refund"),
        ("add_to_cart,purchase", "add_to_cart purchase", "", "remove_from_cart"),
        ("add_to_cart", "add_to_cart", "remove_from_cart", "purchase"),
        ("like,dislike", "like dislike", "unlike", ""),
    ],
)
def test_a_type_that_plainly_undoes_a_kept_one_withdraws_it(kept, links, removals, left_out):
    names = f"{links} {removals} {left_out}".split()
    table = events_of(action=names).with_columns(user=pl.Series(names))
    assert taken(table, event_type=(kept,) if kept else ()) == (links.split(), removals.split())


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_reads_removals_which_need_no_rating(saved, any_blocks, kind):
    table = events_of(action=["unlike", "like", None, "hide"], rating=["n/a", "5", "4", None])
    assert taken(saved(written(table, kind)), True, remove_type=("Hide",)) == (["u1", "u2"], ["u0", "u3"])


def test_a_file_of_removals_needs_no_rating_column(saved):
    assert taken(saved(written(events_of(action=["unlike"]), "CSV")), True) == ([], ["u0"])
    with pytest.raises(FirstlightError, match="--rating"):
        taken(saved(written(events_of(action=["unlike", "like"]), "CSV")), True)


@pytest.mark.parametrize("kept", [(), ("like",)])
def test_asks_where_a_word_could_mean_either_and_both_answers_work(kept):
    table = events_of(action=["like", "delete"])
    with pytest.raises(FirstlightError, match=r"--remove-type 'delete' .* --ignore-type 'delete'"):
        taken(table, event_type=kept)
    assert taken(table, event_type=kept, remove_type=("delete",)) == (["u0"], ["u1"])
    assert taken(table, event_type=kept, ignore_type=("delete",)) == (["u0"], [])
    # With no item it cannot be the removal of a link.
    assert taken(table.with_columns(item=pl.Series(["x", None])), event_type=kept) == (["u0"], [])


@pytest.mark.parametrize("removal", [{"action": "unlike"}, {"payload": {"eventType": "unlike"}}])
@pytest.mark.parametrize("usual", [{}, {"type": "track"}])
@pytest.mark.parametrize("place", [0, 1, 999])
def test_a_type_field_on_one_record_is_found_wherever_it_stands(saved, monkeypatch, usual, removal, place):
    monkeypatch.setattr("firstlight.stream.formats.lines.BLOCK_BYTES", 20_000)
    lines = json_lines(*(usual | removal if row == place else usual for row in range(1000)))
    assert taken(saved(lines))[1] == [f"u{place}"]
    assert taken(saved(f"[{lines.replace(chr(10), ',')}]"))[1] == [f"u{place}"]


def test_of_several_type_columns_any_may_hold_the_removal():
    table = events_of(type=["track", "track", "unstar"], event=["liked", "unliked", None])
    assert taken(table) == (["u0"], ["u1", "u2"])
    assert taken(table, event_field="event") == (["u0", "u2"], ["u1"])


def test_an_unrelated_type_column_harms_nothing(saved):
    odd = [{"type": value} for value in ("book", 3, 2.5, True, None, [1], {"a": 1}, "", "x" * 9000)]
    odd += [{"event": "a"}, {"event": {"type": "b"}}, {"product": {"type": "unsubscribed"}}]
    assert len(taken(saved(json_lines(*odd * 3)))[0]) == 3 * len(odd)
    for values in ([[1], []], [True, None], [1.5, 1e300], [b"\xff", b""], [{"a": 1}, {"a": 2}]):
        assert taken(saved(written(events_of(type=values), "Parquet"))) == (["u0", "u1"], [])
        assert taken(pd.DataFrame({"user": ["u0", "u1"], "item": "x", "ts": T, "type": values}))[0] == ["u0", "u1"]
    assert read(saved(b"user,item,ts,type,type,action\na,x,%d,caf\xe9,1E+15,\n" % T)).users == ["a"]


def test_the_types_listed_are_bounded_exact_and_the_same_in_any_order():
    names = [f"title {number % 300}" for number in range(900)] + ["unlike"]
    summaries = []
    for order in (names, names[::-1]):
        counts = TypeCounts(ReadSettings())
        for part in events_of(type=order).iter_slices(250):
            for chunk in Log(part, ReadSettings(), ratings=False, now_ns=NOW_NS):
                counts.update(chunk.types)
        summaries.append(counts.summary())
    assert summaries[0] == summaries[1]
    assert summaries[0].pop("unlike") == {"records": 1, "taken_as": "removal"}
    assert list(summaries[0].values()) == [{"records": 3, "taken_as": "link"}] * (limits.LISTED_TYPES - 1)


@pytest.mark.parametrize("size", [1, 7, 3000])
@pytest.mark.parametrize("settings", [{}, {"event_type": ("like",)}])
def test_kafka_values_are_taken_alike_in_batches_of_any_size(size, settings):
    like = {"rating": 5} | ({"action": "like"} if settings else {})
    removed = [True] * 30 + [False] * (size + 70) + [True]
    values = json_lines(*({"action": "unlike"} if each else like for each in removed)).encode().splitlines()
    decoder = RecordDecoder(ReadSettings(**settings), RecordSettings(), ratings=True)
    parts = [decoder.decode(values[start : start + size], NOW_NS).events for start in range(0, len(values), size)]
    assert [each for events in parts for each in events.removals()] == removed
    assert [each != 5 for events in parts for each in events.ratings()] == removed

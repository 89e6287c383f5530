import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.state.errors import FirstlightError
from tests.formats.support import SECOND, T, read

CLEAN = f"user,item,timestamp,rating\nann,007,{T},4.5\nZoë,7,{T + 1},3\nann,x y,{T + 2},5\n"
EVENTS = [("ann", "007", T * SECOND), ("Zoë", "7", (T + 1) * SECOND), ("ann", "x y", (T + 2) * SECOND)]
HEADER, BODY = CLEAN.split("\n", 1)
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())

SAVINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark before a quote": "\ufeff" + QUOTED,
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR doubled on Windows": CLEAN.replace("\n", "\r\r\n"),
    "quoted with CR doubled": QUOTED.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Ratings, by user\n\n" + CLEAN,
    "title padded to the width": "Ratings,,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted": QUOTED,
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces before quotes": QUOTED.replace('","', '", "'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "header in capitals with spaces": " USER ,Item ,TimeStamp ,Rating \n" + BODY,
    "index column": "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    "exponents": CLEAN.replace(f"{T + 1}", "1.700000001E+09").replace("4.5", "4.5E+00"),
    "whole numbers with a point": CLEAN.replace(f"{T}", f"{T}.0"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_reads_the_same_however_it_was_saved(saved, saving):
    result = read(saved(SAVINGS[saving]), ratings=True)
    assert (result.events, result.ratings, result.rejects) == (EVENTS, [4.5, 3, 5], {})


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", "::", " "])
@pytest.mark.parametrize("text", [BODY, CLEAN])
def test_columns_name_a_file_with_no_header(saved, separator, text):
    text = text.replace("x y", '"x y"') if separator == " " else text
    result = read(saved(text.replace(",", separator)), columns="user,item,timestamp,rating")
    assert (result.events, result.rejects) == (EVENTS, {})


def test_a_missing_header_or_a_wrong_count_names_the_flag(saved):
    with pytest.raises(FirstlightError, match="--columns if the file has no header"):
        read(saved(BODY))
    with pytest.raises(FirstlightError, match="--columns names 3 columns, but the file has 4"):
        read(saved(BODY), columns="user,item,timestamp")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f",a,{T},1", "no user"),
        (f'"",a,{T},1', "no user"),
        (f"u, ,{T},1", "no item"),
        ("u,a,,1", "no time"),
        ("u,a", "no time"),
        ("u,a,soon,1", "not understood"),
        (f"u,a,{T},good", "rating is not a number"),
        (f"u,a,{T},inf", "rating is not a number"),
        (f"u,a,{T},{T},1", "more than 4 fields"),
        (f'u,"a,{T},1', "quote"),
        (f'"u","a","{T}","', "quote"),
        (f"u,{'a' * 9000},{T},1", "longer than"),
        (HEADER, "not understood"),
    ],
)
@pytest.mark.parametrize("text", [CLEAN, QUOTED], ids=["plain", "quoted"])
def test_a_bad_line_is_rejected_alone(saved, any_blocks, text, line, reason):
    rows = text.splitlines()
    result = read(saved("\n".join([*rows[:2], "", line, *rows[2:], line])), ratings=True)
    assert result.events == EVENTS
    assert list(result.rejects) == [4, 7]
    assert all(reason in found for found in result.rejects.values())


def test_a_quote_inside_a_value_is_text(saved):
    result = read(saved(f'user,item,time\na,12" pizza,{T}\nb,x,{T}\nc,7" single,{T}\n'))
    assert [item for _, item, _ in result.events] == ['12" pizza', "x", '7" single']


@pytest.mark.parametrize("separator", "\t,")
def test_stray_quotes_in_a_column_that_is_not_used_swallow_no_rows(saved, any_blocks, separator):
    titles = ['"Open', "Plain", 'Closed 12"', '"Open again', 'and shut"', '"Heroes" (live)', '"']
    rows = [("user", "item", "time", "title"), *((f"u{n}", "x", str(T), title) for n, title in enumerate(titles))]
    result = read(saved("\n".join(map(separator.join, rows))))
    assert (result.users, result.rejects) == ([f"u{n}" for n in range(len(titles))], {})


def test_a_stray_quote_in_an_id_costs_only_its_own_row(saved, any_blocks):
    result = read(saved(f'user,item,time\na,"x,{T}\nb,x,{T}\nc,7",{T}\nd,"Heroes" (live),{T}\n'))
    assert [item for _, item, _ in result.events] == ["x", '7"', '"Heroes" (live)']
    assert result.rejects == {2: "a quote is not closed"}


def test_quotes_escaped_with_a_backslash_are_read(saved, any_blocks):
    items = ['12" single', 'say "a, b" twice', 'a", b', 'back\\slash"', 'two\n"lines"', '"']
    text = io.StringIO()
    writer = csv.writer(text, doublequote=False, escapechar="\\", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([("user", "item", "note", "time"), *(("u", item, item, T) for item in items)])
    result = read(saved(text.getvalue()))
    assert ([item for _, item, _ in result.events], result.rejects) == (items, {})


def test_a_short_or_wide_row_may_have_stray_quotes(saved):
    header = ",".join(["user,item,time", *(f"c{place}" for place in range(300))])
    result = read(saved(f'{header}\n"a",12" single,{T}\n"b",7" single,{T}{",z" * 300}\n"c",7",{T}{",z" * 301}\n'))
    assert (result.users, list(result.rejects)) == (["a", "b"], [4])


def test_lines_are_counted_through_values_that_span_them(saved, any_blocks):
    review = "long\n" * 30 + 'and, ""so"" on'
    result = read(saved(f'user,item,review,time\na,"x\ny","{review}",{T}\nb,x,,never\nc,x,,{T}\n'))
    assert result.events == [("a", "x\ny", T * SECOND), ("c", "x", T * SECOND)]
    assert list(result.rejects) == [34]


def test_json_within_values_does_not_make_the_file_json(saved):
    assert read(saved(f'user,item,note,time\na,x,"see\n{{""a"": 1}}\n",{T}\n')).users == ["a"]
    assert read(saved(f'note\tuser\titem\ttime\n{{"a": 1}}\ta\tx\t{T}\n')).users == ["a"]


def test_another_encoding_matters_only_in_the_columns_used(saved):
    path = saved(f"user,item,note,time\nZoë,a,,{T}\nann,a,café,{T}\n".encode("cp1252"))
    assert read(path).users == ["ann"]
    assert "--encoding" in read(path).rejects[2]
    assert read(path, encoding="cp1252").users == ["Zoë", "ann"]


def test_a_rating_may_be_empty_and_is_judged_only_if_needed(saved):
    path = saved(f"user,item,time,rating\na,x,{T},\nb,x,{T},n/a\nc,x,{T},2\n")
    assert read(path).ratings == []
    assert read(path, keep_ratings=True).ratings == [None, None, 2]
    assert read(path, ratings=True).ratings == [None, 2]


ids = st.text(st.sampled_from('ab"\n,;|\t é'), min_size=1, max_size=6).filter(lambda text: text == text.strip(" "))


@given(
    rows=st.lists(st.tuples(ids, ids), min_size=1, max_size=8),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_writes_is_read_back(saved, any_blocks, rows, separator, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("user", "time", "item"), *((user, T, item) for user, item in rows)])
    result = read(saved(text.getvalue()))
    assert (result.events, result.rejects) == ([(*row, T * SECOND) for row in rows], {})

import json

import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats import limits
from tests.formats.support import SECOND, T, read

RECORDS = [{"user": "ann", "item": "007", "ts": T, "rating": 4.5}, {"user": "Zoë", "item": "7", "ts": T + 1}]
EVENTS = [("ann", "007", T * SECOND), ("Zoë", "7", (T + 1) * SECOND)]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


CLEAN = json_lines(RECORDS)
SAVINGS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n\n"),
    "indented": " " + CLEAN.replace("\n", " \n "),
    "no last line end": CLEAN.rstrip(),
    "numbers as text": json_lines({key: str(value) for key, value in record.items()} for record in RECORDS),
    "keys in another order": json_lines([RECORDS[0], dict(reversed(RECORDS[1].items()))]),
    "NaN from Python": json_lines({"rating": float("nan"), "note": float("nan")} | record for record in RECORDS),
    "array": json.dumps(RECORDS),
    "objects with nothing between them": CLEAN.replace("\n", ""),
    "pretty array": json.dumps(RECORDS, indent=2),
    "pretty objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_reads_the_same_however_it_was_saved(saved, saving):
    result = read(saved(SAVINGS[saving]), ratings=True)
    assert (result.events, result.ratings, result.rejects) == (EVENTS, [4.5, None], {})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"user": "a", "item', "not valid JSON"),
        ('{"user": {"a": 1}', "not valid JSON"),
        ("// a comment", "not valid JSON"),
        (CLEAN.replace("\n", ""), "not valid JSON"),
        ("[1, 2]", "not a JSON object"),
        ("null", "not a JSON object"),
        ("{}", "no user"),
        (f'{{"user": "", "item": "x", "ts": {T}}}', "no user"),
        (f'{{"user": true, "item": "x", "ts": {T}}}', "neither text nor a number"),
        (f'{{"user": "a", "item": ["x"], "ts": {T}}}', "neither text nor a number"),
        (f'{{"user": "\\ud800", "item": "x", "ts": {T}}}', "not valid Unicode"),
        ('{"user": "a", "item": "x", "ts": true}', "neither text nor a number"),
        ('{"user": "a", "item": "x", "ts": "soon"}', "not understood"),
        ('{"user": "a", "item": "x", "ts": 1e999}', "neither text nor a number"),
        (f'{{"user": "a", "item": "x", "ts": {T}, "x": {"[" * 300}{"]" * 300}}}', "nested"),
    ],
)
def test_a_bad_line_is_rejected_alone(saved, any_blocks, line, reason):
    result = read(saved(CLEAN + "\n" + line + "\n" + CLEAN))
    assert result.events == EVENTS * 2
    assert list(result.rejects) == [4]
    assert reason in result.rejects[4]


def test_brackets_in_text_are_not_nesting(saved):
    assert read(saved(json_lines({**record, "note": '"[' * 1000} for record in RECORDS))).events == EVENTS


@pytest.mark.parametrize("first", [42, "42", 42.0, 2**60])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('"007"', "007"),
        ('"7"', "7"),
        ('"1e3"', "1e3"),
        ('"-0"', "-0"),
        ('"NaN"', "NaN"),
        ("4.5", "4.5"),
        ("42.0", "42"),
        ('"42.0"', "42.0"),
        ("9007199254740993", "9007199254740993"),
    ],
)
def test_the_types_of_the_first_records_do_not_bend_later_ones(saved, first, written, expected):
    start = json_lines([{"user": first, "item": "x", "ts": T}] * (limits.SAMPLE_RECORDS + 1))  # the last is not sampled
    assert read(saved(start + f'{{"user": {written}, "item": "x", "ts": {T}}}')).users[-1] == expected
    assert read(saved(start + f'{{"user": 1, "item": "x", "ts": {T}.123456789}}')).times[-1] == T * SECOND + 123456789


@pytest.mark.parametrize("odd", [[], [{"actor": 5}]], ids=["as columns", "by record"])
def test_nested_fields_are_found_or_named(saved, odd):
    event = {"actor": {"id": 5, "login": "ann"}, "repo": {"id": 9}, "created_at": T, "payload": {"created_at": 1}}
    path = saved(json_lines([{**event, "a.b": "dotted"}] * 2 + odd))
    assert read(path).events == [("5", "9", T * SECOND)] * 2
    assert read(path, user="actor.login", item="a.b").events == [("ann", "dotted", T * SECOND)] * 2


def test_an_odd_first_record_does_not_decide_the_mapping(saved):
    assert read(saved(json_lines([{"user_id": 1, "date": 2}, *RECORDS]))).events == EVENTS


@pytest.mark.parametrize(
    ("text", "message"), [("[]", "no events"), ('[{"user": 1},', "valid document"), ("{'user': 1}", "single quotes")]
)
def test_a_file_with_no_readable_record_says_why(saved, text, message):
    with pytest.raises(FirstlightError, match=message):
        read(saved(text))


@pytest.mark.parametrize("above", ["// an export", "```json", "Waiting on the job\nDone"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_above_an_array_is_named(saved, above, indent, newline):
    records = ",\n".join(json.dumps(record, indent=indent) for record in RECORDS)
    with pytest.raises(FirstlightError, match="text above the JSON array"):
        read(saved(f"{above}\n[\n{records}\n]\n".replace("\n", newline)))


@pytest.mark.parametrize("pasted", [json.dumps(RECORDS, indent=2), '[\n{"k": 1}\n]', "[\n  {k: 1}\n]", "[\n{}\n]"])
def test_an_array_pasted_into_a_csv_value_is_only_text(saved, pasted):
    value = "see this:\n" + pasted.replace('"', '""')
    result = read(saved(f'user,item,ts,text\nann,007,{T},"{value}"\nZoë,7,{T + 1},hello\n'))
    assert (result.events, result.rejects) == (EVENTS, {})


@pytest.mark.parametrize("other_id", [1, "e1"])
def test_text_among_nested_numbers_keeps_its_zeros(saved, other_id):
    users = [*[7] * 20, "007"]
    path = saved(json_lines({"id": other_id, "user": {"id": user}, "item": "x", "ts": T} for user in users))
    assert read(path).users == list(map(str, users))

"""The limits on input, as docs/input.md states them."""

from ...state.errors import FirstlightError

RECORD_BYTES = 8 * 2**20
DOCUMENT_BYTES = 256 * 2**20  # of JSON that is not one record a line
DOCUMENT_VALUES = 5_000_000  # objects in it, or entries of its lists
BATCH_BYTES = 32 * 2**20  # of the values that are decoded at a time
EXPANSION = 300  # logs compress by 5 to 50 times
FREELY_UNPACKED_BYTES = 256 * 2**20  # below this, any expansion will do
UNUSABLE_RECORDS = 12_000_000  # blank or rejected, in a file where they are also over 99%
BROKEN_QUOTES = 200_000  # lines, in a file where they are also over 10%
SPANNING_BYTES = 2**17  # of a delimited record on several lines
ID_BYTES = 8192
NUMBER_BYTES = 256  # of a time or a rating
QUERY_FAILURES = 1000  # on one batch and its parts, in the search for the records that cause them
NESTING = 256
HEADER_LINES = 50  # a header is looked for this far down
SAMPLE_RECORDS = 200  # field names are looked for in this many records
FIELD_DEPTH = 8  # and this deep
SHOWN_CHARACTERS = 1000  # of a rejected record
KEPT_REJECTS = 100_000
KEPT_OF_A_REASON = 10_000  # so that a flood for one reason does not hide the others
TYPE_CHARACTERS = 100  # a longer event type is neither listed nor taken for a removal
LISTED_TYPES = 100

TOO_LONG = f"the record is longer than {RECORD_BYTES >> 20} MiB"
TOO_DENSE = f"it unpacks to over {FREELY_UNPACKED_BYTES >> 20} MiB and over {EXPANSION} times its size, as no log does"
TOO_DEEP = f"the record is nested more than {NESTING} levels deep"
UNCLOSED = "a quote is not closed"


def refuse_expansion(unpacked_bytes: int, stored_bytes: int) -> None:
    if unpacked_bytes > max(FREELY_UNPACKED_BYTES, EXPANSION * stored_bytes):
        raise FirstlightError(TOO_DENSE)

"""The limits on input, as docs/input.md states them."""

RECORD_BYTES = 8 * 2**20
DOCUMENT_BYTES = 256 * 2**20  # of JSON that is not one record a line
ID_BYTES = 8192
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
TOO_DEEP = f"the record is nested more than {NESTING} levels deep"

"""The settings of the output folder."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class OutputSettings(Struct, frozen=True, kw_only=True):
    """Output"""

    users_format: Annotated[Literal["jsonl", "parquet", "csv"], Meta(description="Format of the users table.")] = (
        "jsonl"
    )
    top: Annotated[int, Meta(ge=0, description="How many picks and users to print.")] = 10

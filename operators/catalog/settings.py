"""Where the catalogue comes from."""

from typing import Annotated

from msgspec import Meta, Struct

from ...state.errors import FirstlightError


class CatalogSettings(Struct, frozen=True, kw_only=True):
    """Catalogue"""

    catalog: Annotated[
        str | None,
        Meta(description="A table of items with any of name, category, url and released.", extra={"metavar": "FILE"}),
    ] = None
    catalog_topic: Annotated[
        str | None, Meta(description="A topic of the same, one item a record.", extra={"metavar": "TOPIC"})
    ] = None

    def __post_init__(self) -> None:
        if self.catalog is not None and self.catalog_topic is not None:
            raise FirstlightError("give --catalog or --catalog-topic, not both")

"""Names and categories for simulated items. They have no bearing on how an item does."""

import numpy as np
import polars as pl

_QUALITIES = (
    *("Amber", "Brass", "Cedar", "Cobalt", "Copper", "Coral", "Driftwood", "Ember", "Fern", "Flint", "Granite"),
    *("Harbour", "Hazel", "Indigo", "Ivory", "Juniper", "Lantern", "Linen", "Maple", "Meadow", "Midnight", "Moss"),
    *("Northern", "Oak", "Pebble", "Saffron", "Slate", "Thistle", "Velvet", "Willow"),
)
_KINDS = {
    "Games": ("Card Game", "Chess Set", "Dice Set", "Jigsaw", "Kite", "Marble Run", "Puzzle Box", "Spinning Top"),
    "Garden": ("Bird Feeder", "Hammock", "Planter", "Rain Gauge", "Seed Kit", "Trellis", "Trowel", "Watering Can"),
    "Kitchen": ("Bread Knife", "Casserole", "Grinder", "Kettle", "Mixing Bowl", "Skillet", "Teapot", "Whisk"),
    "Music": ("Banjo", "Drum Pad", "Harmonica", "Metronome", "Speaker", "Synth", "Turntable", "Ukulele"),
    "Outdoors": ("Backpack", "Camp Stove", "Compass", "Flask", "Head Torch", "Kayak", "Rain Jacket", "Tent"),
}


def catalog_of(log: pl.DataFrame, seed: int) -> pl.DataFrame:
    """`item`, `name` and `category`. A name that comes round again gets a model number."""
    rng, items = np.random.default_rng(seed), log["item"].unique(maintain_order=True)
    kinds = pl.DataFrame({"category": list(_KINDS), "kind": list(map(list, _KINDS.values()))}).explode("kind")
    table = kinds[rng.integers(len(kinds), size=len(items))].with_columns(quality=rng.choice(_QUALITIES, len(items)))
    model = pl.int_range(1, pl.len() + 1).over("quality", "kind")
    name = pl.concat_str("quality", "kind", pl.when(model > 1).then(model), separator=" ", ignore_nulls=True)
    return table.select(items, name.alias("name"), "category")

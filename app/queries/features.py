"""The behaviour features of perceptive users, in plain words."""

_ITEMS = {
    "popular": "many have rated",
    "divisive": "divide opinion",
    "reputable_crowd": "reputable users rate",
    "active_crowd": "very active users rate",
}

MEANINGS = {
    "degree": "Items that they have rated.",
    "dfa": "How much their ratings run in streaks: 0.5 is not at all, and 1 is strongly.",
    "reputation": "How closely their ratings follow the items' quality, from 0 to 1.",
    "beta_reputation": "The share of their ratings that side with the majority.",
    "mean_rating": "Their average rating.",
    "mean_quality": "The average quality of what they rate, as reputable users judge it.",
    "early_tops": "Top ratings that they gave early in an item's life.",
    "early_acclaimed": "Early top ratings, counting more on items of high quality.",
    **{f"early_{kind}": f"Early top ratings, counting more on items that {which}." for kind, which in _ITEMS.items()},
    **{
        f"early_acclaimed_{kind}": f"Early top ratings, counting more on items of high quality that {which}."
        for kind, which in _ITEMS.items()
    },
}

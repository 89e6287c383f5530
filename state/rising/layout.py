"""The records behind forecasts. Times are nanoseconds; the link clock counts the links that are strictly earlier."""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array

NONE = 0xFFFFFFFF
"""In place of the number of a user or an item that has gone."""

TASTES = 5
"""What is noted of each link: was it early, was it first, and its item's degree, heat and momentum."""

USER = np.dtype(
    [
        ("first_ns", np.int64),
        ("last_ns", np.int64),
        ("links", np.uint32),
        ("followed", np.float32),  # links to a young item after which somebody else linked to it too
        ("picks", np.uint32),  # early picks whose horizon has passed
        ("record", np.float32),  # smoothed mean of their log growth, less the usual
        ("activity", np.float32),  # links, fading over a horizon
        ("burst", np.float32),  # links, fading over a hundredth of one
        ("recent_heat", np.float32),  # the heat of the last few items, less the usual
        ("taste", np.float32, (TASTES,)),  # smoothed means, less the usual
        ("scored_links", np.int32),  # these two stand as of the last finished tick
        ("discoveries", np.int32),
    ],
    align=True,
)

ITEM = np.dtype(
    [
        ("last_ns", np.int64),
        ("first_clock", np.int64),
        ("last_clock", np.int64),
        ("degree", np.uint32),
        ("last_user", np.uint32),
        ("forecast", np.uint32),  # its row among the forecasts plus one, or 0
        ("heat", np.float32),  # links, fading over a horizon
        ("pauses", np.float32),  # sum over its adopters of how long they had been away, in logarithms
        ("adopters", np.uint8),  # places taken among its adoptions
        ("triggered", np.bool_),  # or otherwise past being forecast
    ],
    align=True,
)

ADOPTION = np.dtype([("time_ns", np.int64), ("clock", np.int64), ("user", np.uint32), ("pause", np.float32)])

FORECAST = np.dtype(
    [
        ("time_ns", np.int64),
        ("closes_ns", np.int64),
        ("adoption_seconds", np.float64),
        ("adoption_links", np.int64),
        ("clock", np.int64),  # the link clock at the trigger
        ("probability", np.float64),  # NaN until the model has given one
        ("item", np.uint32),
        ("gained", np.uint32),
        ("closed_before", np.uint32),  # how many horizons had passed at the trigger
        ("trained", np.bool_),
        ("void", np.bool_),  # withdrawn while open, so it has no outcome
    ],
    align=True,
)

EVIDENCE = np.dtype([("links", np.uint32), ("record", np.float32), ("surprisal", np.float32)])

PROGRESS = np.dtype(
    [
        ("clock_ns", np.int64),
        ("horizon_ns", np.int64),
        ("links", np.int64),
        ("followed", np.int64),
        ("forecasts", np.int64),
        ("closed", np.int64),  # forecasts close in the order they were made, so these are the first ones
        ("gone", np.int64),  # forecasts that have lost their item, and are still among the rows
        ("dropped", np.int64),  # those that are among them no longer
        ("missed", np.int64),  # triggers that arrived after their horizon had passed
        ("first_featured", np.int64),  # the forecast that the first row of features belongs to
        ("p", np.float64),  # the chance that a link is a discovery, as of the last finished tick; NaN if unknown
        ("usual_growth", np.float64),
        ("usual_taste", np.float64, (TASTES,)),
    ],
    align=True,
)

MEAN, VARIANCE = 0, 1


class Records(NamedTuple):
    progress: Array  # one row
    users: Array
    items: Array
    adoptions: Array  # by item, its links up to the trigger
    forecasts: Array
    evidence: Array  # by forecast, how each adopter stood at the trigger
    features: Array  # by forecast, for those not yet learned from
    moments: Array  # of each measure over recent forecasts: MEAN and VARIANCE
    settled_moments: Array  # the same without the forecasts of the current timestamp

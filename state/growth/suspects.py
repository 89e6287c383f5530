"""The accounts that may be crawlers: they link much, and fall well short of chance in discoveries."""

import math
from typing import NamedTuple

import numpy as np

from ..native.arrays import Array
from ..native.kernel import inline, leaf
from ..stats.users import UserCounts
from .evidence import PRIOR_SITTINGS, Growth

FALSE_SHARE = 0.05
"""Of those who are taken for crawlers."""
EXCESS_ONE = 1 << 20
"""Log outgrowth is summed in integers, so that the sum does not depend on the sharding."""

_VISITOR_LINKS = 4


class Suspects(NamedTuple):
    """Of one shard. A row has links, early links, discoveries, sittings, and log outgrowth summed over those."""

    tested: int
    """How many users have so many links that a lack of discoveries could tell."""
    regulars: int
    """How many are not visitors."""
    sittings: int
    """Of all users."""
    busy: Array
    visitors: Array
    """One row for all users of a few links, who can only be judged together."""


def falls_short(links: Array, discoveries: Array, p: float) -> Array:
    """By half, since beside real discoverers everyone else is a little short."""
    is_short: Array = 2 * discoveries < links * p
    return is_short


def find_suspects(counts: UserCounts, growth: Growth, p: float) -> Suspects:
    columns = counts.links, counts.early_links, counts.discoveries, growth.sittings, growth.log_outgrowth
    least_links = math.log(FALSE_SHARE) / math.log1p(-p) if 0 < p < 1 else math.inf
    busy = np.flatnonzero(counts.links > int(min(max(least_links, _VISITOR_LINKS), 2**31 - 1)))
    short = busy[falls_short(counts.links[busy], counts.discoveries[busy], p)]
    rows = np.zeros((1 + len(short), len(columns)), np.int64)
    sittings = _fill(*columns, short, rows)
    return Suspects(len(busy), int(np.count_nonzero(counts.links > _VISITOR_LINKS)), sittings, rows[1:], rows[0])


@inline
def _excess(sittings: int, log_outgrowth: float) -> np.int64:
    return np.int64(log_outgrowth * (sittings + PRIOR_SITTINGS) * EXCESS_ONE)


@leaf
def _fill(
    links: Array, early: Array, found: Array, sittings: Array, outgrowth: Array, short: Array, rows: Array
) -> int:
    """Puts the visitors in row 0 and each of `short` after them, and returns everyone's sittings."""
    for row, user in enumerate(short, 1):
        rows[row, 0], rows[row, 1], rows[row, 2] = links[user], early[user], found[user]
        rows[row, 3], rows[row, 4] = sittings[user], _excess(sittings[user], outgrowth[user])
    all_links = all_early = all_found = own_sittings = excess = all_sittings = 0
    for user in range(len(links)):
        is_visitor = links[user] <= _VISITOR_LINKS
        all_links += links[user] * is_visitor
        all_early += early[user] * is_visitor
        all_found += found[user] * is_visitor
        own_sittings += sittings[user] * is_visitor
        excess += _excess(sittings[user], outgrowth[user]) * is_visitor
        all_sittings += sittings[user]
    rows[0, 0], rows[0, 1], rows[0, 2], rows[0, 3], rows[0, 4] = all_links, all_early, all_found, own_sittings, excess
    return all_sittings

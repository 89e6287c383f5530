"""The rankings of users that surprisal is compared with: bipartite HITS and SPEAR.

Each takes a link index and a time, reads only the links up to that time, and gives every user a score; they sum to 1.
"""

import numpy as np

from ..links.index import LinkIndex
from ..native.arrays import Array
from ..native.kernel import leaf

_SETTLED = 1e-7  # total change of the scores in a round
_MOST_ROUNDS = 200


def hits(index: LinkIndex, until_ns: int) -> Array:
    """A user's score is the mean of their items' scores, and an item's is the sum of its users'."""
    links = _by_item(index, until_ns)
    degree = np.bincount(index.user[links], minlength=len(index.users))
    return _settle(index, links, np.ones(len(links), np.float32), 1 / np.maximum(degree, 1))


def spear(index: LinkIndex, until_ns: int) -> Array:
    """Sums both ways, over links weighted by the root of how many of the item's adopters are not earlier."""
    links = _by_item(index, until_ns)
    items = index.item[links]
    not_earlier = index.degree_at(items, until_ns) - index.degree_at(items, index.time_ns[links] - 1)
    return _settle(index, links, np.sqrt(not_earlier, dtype=np.float32), np.ones(len(index.users)))


def _by_item(index: LinkIndex, until_ns: int) -> Array:
    links: Array = index.by_item[index.by_item < index.links_until(until_ns)]
    return links


def _settle(index: LinkIndex, links: Array, weights: Array, user_scale: Array) -> Array:
    users = index.user[links]
    starts = np.append(np.flatnonzero(index.place[links] == 1), len(links))
    scores = np.full(len(user_scale), 1 / len(user_scale))
    for _ in range(_MOST_ROUNDS):
        before, scores = scores, np.zeros(len(scores))
        _pass_through_items(starts, users, weights, before, scores)
        scores *= user_scale
        scores /= scores.sum()
        if np.abs(scores - before).sum() < _SETTLED:
            break
    return scores


@leaf
def _pass_through_items(starts: Array, users: Array, weights: Array, before: Array, scores: Array) -> None:
    for item in range(len(starts) - 1):
        quality = 0.0
        for link in range(starts[item], starts[item + 1]):
            quality += weights[link] * before[users[link]]
        for link in range(starts[item], starts[item + 1]):
            scores[users[link]] += weights[link] * quality

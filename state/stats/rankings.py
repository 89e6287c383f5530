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
    links, starts = _by_item(index, until_ns)
    users = index.user[links]
    degree = np.bincount(users, minlength=len(index.users))
    return _settle(starts, users, np.ones(len(links), np.float32), 1 / np.maximum(degree, 1))


def spear(index: LinkIndex, until_ns: int) -> Array:
    """Sums both ways, over links weighted by the root of how many of the item's adopters are not earlier."""
    links, starts = _by_item(index, until_ns)
    not_earlier = np.empty(len(links), np.float32)
    _count_not_earlier(starts, index.time_ns[links], not_earlier)
    return _settle(starts, index.user[links], np.sqrt(not_earlier), np.ones(len(index.users)))


def _by_item(index: LinkIndex, until_ns: int) -> tuple[Array, Array]:
    """The links, and the bounds of each item's."""
    links = index.by_item[index.by_item < index.links_until(until_ns)]
    return links, np.append(np.flatnonzero(index.place[links] == 1), len(links))


def _settle(starts: Array, users: Array, weights: Array, user_scale: Array) -> Array:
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
def _count_not_earlier(starts: Array, times_ns: Array, counts: Array) -> None:
    for item in range(len(starts) - 1):
        for link in range(starts[item], starts[item + 1]):
            is_tied = link > starts[item] and times_ns[link] == times_ns[link - 1]
            counts[link] = counts[link - 1] if is_tied else starts[item + 1] - link


@leaf
def _pass_through_items(starts: Array, users: Array, weights: Array, before: Array, scores: Array) -> None:
    for item in range(len(starts) - 1):
        quality = 0.0
        for link in range(starts[item], starts[item + 1]):
            quality += weights[link] * before[users[link]]
        for link in range(starts[item], starts[item + 1]):
            scores[users[link]] += weights[link] * quality

"""Whether a user's followers do anything but follow that user, as a seller's puppets do not."""

import numpy as np

from ..links.chains import LATEST
from ..links.pairs import Pairs
from ..links.store import LinkStore
from ..native.arrays import Array, frozen
from ..native.bisection import count_below
from ..native.kernel import leaf

CAPTIVE_SHARE = 0.75
"""A follower is captive if this much of what they link to, the user has linked to as well."""


def shared_links(store: LinkStore, user: Array, followers: Array, user_links: int) -> tuple[Array, Array]:
    """Each follower's links in this store, and how many are to items of `user`, who is one number or none.

    `user_links` are those in all stores. Counting stops at a follower who could not be captive even with all of them.
    """
    own_items = np.sort(store.pairs.item[store.links_of(user)])
    links, shared = np.zeros((2, len(followers)), np.int64)
    chains = frozen(store.by_user.heads[followers, LATEST], np.uint32), store.by_user.previous
    most_others = int(user_links / CAPTIVE_SHARE) - user_links
    _count(*chains, store.pairs, own_items, most_others, links, shared)
    return links, shared


@leaf
def _count(
    latest: Array, previous: Array, pairs: Pairs, own_items: Array, most_others: int, links: Array, shared: Array
) -> None:
    for row, entry in enumerate(latest):
        while entry and links[row] - shared[row] <= most_others:
            if not pairs.unlinked[entry]:
                place = count_below(own_items, pairs.item[entry])
                links[row] += 1
                shared[row] += place < len(own_items) and own_items[place] == pairs.item[entry]
            entry = previous[entry]

"""Each user's links, newest first."""

import numpy as np

from ..native.arrays import Array, grown
from ..native.kernel import leaf


class Chains:
    """A user's links run from `latest[user]` back through `previous[link]` to 0."""

    def __init__(self) -> None:
        self.latest = np.zeros(0, np.uint32)
        self.previous = np.zeros(1, np.uint32)
        self.end = 1
        """The first link that is on no chain yet."""

    def extend(self, link_user: Array, end: int, users: int) -> None:
        """Chain the links up to `end`, whose user numbers are below `users`."""
        self.latest, self.previous = grown(self.latest, users), grown(self.previous, len(link_user))
        _chain(link_user[self.end : end], self.end, self.latest, self.previous[self.end : end])
        self.end = end

    def of_users(self, users: Array, first_link: int = 1, most: int = 2**62) -> Array:
        """These users' links from `first_link` on, and of each user only the `most` newest."""
        chains = self.latest[users], self.previous, first_link, most
        found = np.empty(_follow(*chains, np.empty(0, np.int64)), np.int64)
        _follow(*chains, found)
        return found


@leaf
def _chain(users: Array, first_link: int, latest: Array, previous: Array) -> None:
    for row in range(len(users)):
        previous[row], latest[users[row]] = latest[users[row]], first_link + row


@leaf
def _follow(heads: Array, previous: Array, first_link: int, most: int, found: Array) -> int:
    """Counts the links on these chains, and lists as many as `found` has room for."""
    count = 0
    for link in heads:
        enough = count + most
        while link >= first_link and count < enough:
            if count < len(found):
                found[count] = link
            count += 1
            link = previous[link]
    return count

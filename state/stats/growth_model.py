"""The discoverer paper's growth model: some users follow an item's fitness, the rest its popularity."""

import numpy as np

from ..native.arrays import Array
from ..native.kernel import kernel

NO_ITEM = -1

_LIFETIMES = 25  # past this age an item's weight has fallen by a factor of 10^11, and it is left out
_TRIES = 200


def choose_items(
    users: Array, steps: Array, ability: Array, fitness: Array, born: Array, lifetime: float, rng: np.random.Generator
) -> Array:
    """The item of each link, given the links' `users` and their `steps` in order.

    `ability` is by user; `fitness` and `born`, which ascends, are by item. A user of ability `a` takes an item in
    proportion to `fitness^a * (degree + 1)^(1 - a) * exp(-age / lifetime)`, with the degrees as the step began, and
    never takes one twice. One who has all the items worth taking gets `NO_ITEM`.
    """
    ages = np.arange(min(int(_LIFETIMES * lifetime), int(steps.max(initial=0))) + 1)
    items = np.full(len(users), NO_ITEM, np.int64)
    _choose(users, steps, ability, fitness, born, np.exp(-ages / lifetime), rng, items)
    return items


@kernel
def _choose(
    users: Array,
    steps: Array,
    ability: Array,
    fitness: Array,
    born: Array,
    aging: Array,
    rng: np.random.Generator,
    items: Array,
) -> None:
    popularity = np.ones(len(fitness))  # degree + 1
    by_fitness, by_popularity = np.empty(len(fitness)), np.empty(len(fitness))  # running sums of the weights
    last_link, link_before = np.full(len(ability), -1), np.full(len(users), -1)  # each user's links, as a chain
    oldest = alive = counted = 0
    all_fitness = all_popularity = 0.0

    for link in range(len(users)):
        user, step = users[link], steps[link]
        if link == 0 or step != steps[link - 1]:
            for made in range(counted, link):
                if items[made] != NO_ITEM:
                    popularity[items[made]] += 1
            counted = link
            while alive < len(born) and born[alive] <= step:
                alive += 1
            while oldest < alive and step - born[oldest] >= len(aging):
                oldest += 1
            all_fitness = all_popularity = 0.0
            for item in range(oldest, alive):
                all_fitness += fitness[item] * aging[step - born[item]]
                all_popularity += popularity[item] * aging[step - born[item]]
                by_fitness[item], by_popularity[item] = all_fitness, all_popularity

        a = ability[user]
        for _ in range(_TRIES if oldest < alive else 0):
            # A weighted geometric mean is at most the arithmetic one, so draw by that and thin the draws.
            on_fitness = rng.random() * (a * all_fitness + (1 - a) * all_popularity) < a * all_fitness
            sums = by_fitness if on_fitness else by_popularity
            item = oldest + int(np.searchsorted(sums[oldest:alive], rng.random() * sums[alive - 1]))
            arithmetic = a * fitness[item] + (1 - a) * popularity[item]
            if rng.random() * arithmetic > fitness[item] ** a * popularity[item] ** (1 - a):
                continue
            own = last_link[user]
            while own >= 0 and items[own] != item and steps[own] >= born[item]:
                own = link_before[own]
            if own < 0 or items[own] != item:
                items[link] = item
                link_before[link], last_link[user] = last_link[user], link
                break

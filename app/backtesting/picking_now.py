"""The top of the picking-now list as it stood at past ticks, graded as picks are."""

import numpy as np

from ..operators.spans import span_in_words
from ..state.ids.texts import Texts
from ..state.native.arrays import Array
from .past_lists import TOP_ROWS, PastList
from .peers import Peers
from .picks import graded, trending_instead
from .study import Section, Study, TooLittle

_MOST_PEERS = 50_000  # at one moment


def grade_lists(study: Study) -> Section:
    """An item counts each time that it is listed. Its peers are the other small items that had a link lately."""
    index, lists = study.index, [each for each in study.past_lists if each.time_ns <= study.matured_ns]
    if not lists:
        horizon = span_in_words(study.horizon_ns / 1e9)
        raise TooLittle(f"The list was empty at every moment that has {horizon} of the log after it.")
    moments_ns = np.array([each.time_ns for each in lists])
    small = [_small_items(study, each) for each in lists]
    peers = Peers(index, study.category, np.concatenate(small), moments_ns.repeat([*map(len, small)]), study.horizon_ns)

    items = index.items.find(Texts.of(item for each in lists for item in each.items))
    pickers = index.users.find(Texts.of(user for each in lists for user in each.first_pickers))
    known = items < len(index.items)
    times_ns = moments_ns.repeat([len(each.items) for each in lists])[known]
    most_links = max(each.cutoff for each in lists)
    return {
        "top": TOP_ROWS,
        "moments": len(lists),
        "listed": graded(study, peers, items[known], times_ns, times_ns, pickers[known]),
        "trending": trending_instead(study, peers, times_ns, most_links, repeats=True),
    }


def _small_items(study: Study, listed: PastList) -> Array:
    index = study.index
    lately = slice(index.links_until(listed.time_ns - listed.lately_ns), index.links_until(listed.time_ns))
    had_a_link = np.zeros(len(index.items), np.bool_)
    had_a_link[index.item[lately]] = True
    items = np.flatnonzero(had_a_link)
    items = items[:: 1 + len(items) // _MOST_PEERS]
    small: Array = items[index.degree_at(items, listed.time_ns) <= listed.cutoff]
    return small

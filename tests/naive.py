"""The definitions, written out slowly and with nothing of the package's, to hold the engine against."""

import math
from bisect import bisect, bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import pairwise

WORD = 2**64


def tie_hash(user, item):
    def fnv(text):
        return reduce(lambda state, byte: (state ^ byte) * 1099511628211 % WORD, text.encode(), 14695981039346656037)

    def scramble(word):
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            word = (word ^ word >> shift) * factor % WORD
        return word

    return scramble(fnv(user) ^ scramble(fnv(item)))


def surprisal(links, discoveries, p):
    """In whole numbers, so nothing is rounded before the logarithm."""
    hit, whole = Fraction(p).as_integer_ratio()
    ways = sum(math.comb(links, n) * hit**n * (whole - hit) ** (links - n) for n in range(discoveries, links + 1))
    return links * math.log(whole) - math.log(ways)


@dataclass
class Scored:
    adopters: dict
    """By item: (time, user) of each link, first to last."""
    popular: set
    links: Counter
    early: Counter
    discoveries: Counter

    @property
    def p(self):
        return Fraction(self.discoveries.total(), max(self.links.total(), 1))

    def counts(self):
        return {user: (links, self.early[user], self.discoveries[user]) for user, links in self.links.items()}


def standing(events):
    """The links as (user, item, time). `events` are (user, item, time, is a removal)."""
    likes, removals = defaultdict(list), defaultdict(lambda: -math.inf)
    for user, item, time, removed in events:
        if removed:
            removals[user, item] = max(removals[user, item], time)
        else:
            likes[user, item].append(time)
    return [
        (*pair, min(times) if removals[pair] < min(times) else max(times))
        for pair, times in likes.items()
        if removals[pair] < max(times)
    ]


def unexpired(events, now, retain):
    """Without the events of an item up to the end of any silence of `retain` that was over by `now`."""
    times = defaultdict(list)
    for _, item, time, *_ in events:
        times[item].append(time)

    def is_gone(item, time):
        later = sorted(each for each in times[item] if each >= time)
        return any(last + retain <= min(following, now) for last, following in pairwise([*later, math.inf]))

    return [event for event in events if not is_gone(event[1], event[2])]


def score(events, popular_fraction=0.01, early_count=5, since=-math.inf):
    """`events` are (user, item, time). Links before `since` take their places, but do not count for their users."""
    earliest = {}
    for user, item, time in sorted(events, key=lambda event: event[2], reverse=True):
        earliest[user, item] = time
    adopters = defaultdict(list)
    for (user, item), time in sorted(earliest.items(), key=lambda link: (link[1], tie_hash(*link[0]))):
        adopters[item].append((time, user))
    degrees = sorted(map(len, adopters.values()), reverse=True)
    cutoff = degrees[int(Fraction(str(popular_fraction)) * len(degrees))] if degrees else 0
    popular = {item for item, links in adopters.items() if len(links) > cutoff}
    return Scored(
        adopters,
        popular,
        links=Counter(user for (user, _), time in earliest.items() if time >= since),
        early=Counter(user for links in adopters.values() for time, user in links[:early_count] if time >= since),
        discoveries=Counter(user for item in popular for time, user in adopters[item][:early_count] if time >= since),
    )


def adjusted_surprisal(scored, user, early_count=5):
    found = sorted(time for item in scored.popular for time, _ in scored.adopters[item][:early_count])
    links = [link for links in scored.adopters.values() for link in links]
    wanted, rates = min(20, len(found) // 5), []
    for shift in (0, 0.5):
        ends = []  # of eras, each the time of a discovery
        for era in range(1, wanted + 1):
            end = found[math.ceil(len(found) * (era - shift) / wanted) - 1]
            since = bisect(found, ends[-1]) if ends else 0
            if since + 5 <= bisect(found, end) <= len(found) - 5:
                ends.append(end)
        found_in = Counter(bisect_left(ends, time) for time in found)
        linked_in = Counter(bisect_left(ends, time) for time, _ in links)
        own = [bisect_left(ends, time) for time, adopter in links if adopter == user]
        rates += [found_in[era] / linked_in[era] for era in own]
    return surprisal(scored.links[user], scored.discoveries[user], sum(rates) / len(rates))

"""Growth evidence as docs/discoverers.md defines it, written out slowly and with nothing of the package's."""

import math
from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

from tests import naive

BETS = [(1, 0.3), (0.5, 0.02), (1, 0.01)]


class Link(NamedTuple):
    time: int
    user: str
    item: str
    place: int
    growth: int


def rounded_down(growth):
    """To three binary digits."""
    spare = max(growth.bit_length() - 3, 0)
    return growth >> spare << spare


def band(place):
    return math.floor(math.log(place, 1.5) + 1e-9)


def is_new(times, start):
    silence = times[0] - start
    return 2 * silence > 3 * (times[:10][-1] - times[0]) or (
        len(times) >= 20 and 3 * silence > 2 * (times[19] - times[0])
    )


def groups_of(links, width, is_over):
    """Of one band in one period."""
    groups = [[]]
    for link in links:
        if len(groups[-1]) >= 400 and link.time // width != groups[-1][-1].time // width:
            groups.append([])
        groups[-1].append(link)
    if len(groups[-1]) < 400:
        rest = groups.pop()
        if is_over and groups:
            groups[-1] += rest
    return groups


def growth(links, now, period_links=2**17, since=-math.inf):
    """`links` are (user, item, time in nanoseconds). By user: the evidence, the graded links and the outgrowth."""
    adopters = naive.score(links).adopters
    times = sorted(time for _, _, time in links)
    width = next(2**shift for shift in range(64) if len({time >> shift for time in times}) <= 4096)
    start = (times[len(times) // 1000] // width + 1) * width - 1
    in_bin = Counter(time // width for time in times)
    periods = max(sum(min(len(each), 50) for each in adopters.values()) // period_links, 1)
    so_far = dict(zip(in_bin, accumulate(in_bin.values()), strict=True))
    edges = {min(b for b in so_far if so_far[b] >= len(times) * n // periods) for n in range(1, periods)} - {
        min(in_bin)
    }

    def period(link):
        return sum(edge <= link.time // width for edge in edges)

    early = sorted(
        Link(time, user, item, place, len(own) - place)
        for item, own in adopters.items()
        if is_new([time for time, _ in own], start)
        for place, (time, user) in enumerate(own[:50], 1)
        if time >= since
    )
    by_user, by_band = defaultdict(list), defaultdict(list)
    for link in early:
        by_user[link.user].append(link)
        by_band[period(link), band(link.place)].append(link)
    sittings, weight = defaultdict(list), {}  # a sitting has a part in each period
    for user, own in by_user.items():
        for before, link in pairwise([None, *own]):
            if not before or link.time - before.time > 1800 * 10**9:
                sittings[user].append(defaultdict(list))
            sittings[user][-1][period(link)].append(link)
        weight |= {link: 1 / len(part) for sitting in sittings[user] for part in sitting.values() for link in part}

    payoffs, excess = {}, {}
    for (number, _), own in by_band.items():
        for group in groups_of(own, width, is_over=number < len(edges)):
            first, last = group[0].time // width * width, (group[-1].time // width + 1) * width - 1
            if now - last > last - first:
                shares, whole = Counter(), sum(map(weight.get, group))
                for link in group:
                    shares[rounded_down(link.growth)] += weight[link] / whole
                usual = sum(share * math.log1p(value) for value, share in shares.items())
                for link in group:
                    value = rounded_down(link.growth)
                    low = sum(share for other, share in shares.items() if other > value)
                    high = low + shares[value]
                    payoffs[link] = [
                        1 - stake + stake * math.log((high + a) / (low + a)) / (high - low) / math.log(1 + 1 / a)
                        for stake, a in BETS
                    ]
                    excess[link] = math.log1p(value) - usual

    def wealth(user, bet):
        return math.prod(
            fmean(fmean(payoffs[link][bet] if link in payoffs else 1 for link in part) for part in sitting.values())
            for sitting in sittings[user]
        )

    found = {}
    for user, own in by_user.items():
        if graded := [link for link in own if link in payoffs]:
            outgrowth = math.exp(sum(weight[x] * excess[x] for x in graded) / (sum(map(weight.get, graded)) + 20))
            found[user] = math.log(fmean(wealth(user, bet) for bet in range(3))), len(graded), outgrowth
    return found

"""Growth evidence and the list of picks as the docs define them, written slowly and with nothing of the package's."""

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


def bins_of(links):
    """The sorted times, the width of a bin, and when the log starts."""
    times = sorted(time for _, _, time in links)
    width = next(2**shift for shift in range(64) if len({time >> shift for time in times}) <= 4096)
    return times, width, (times[len(times) // 1000] // width + 1) * width - 1


def early_links(adopters, start, released, since=-math.inf):
    return sorted(
        Link(time, user, item, place, len(own) - place)
        for item, own in adopters.items()
        if (released[item] > start if item in released else is_new([time for time, _ in own], start))
        for place, (time, user) in enumerate(own[:50], 1)
        if time >= max(since, released.get(item, since))
    )


def strata_of(links, category):
    """Of one band in one period: the links that are each other's peers, with the fewest in a group."""
    sizes, strata = Counter(category.get(link.item) for link in links), defaultdict(list)
    for link in links:
        strata[own if sizes[own := category.get(link.item)] >= 400 else None].append(link)
    return [(own, min(max(len(own) // 8, 100), 400) if strata.keys() - {None} else 400) for own in strata.values()]


def groups_of(links, fewest, width, is_over):
    groups = [[]]
    for link in links:
        if len(groups[-1]) >= fewest and link.time // width != groups[-1][-1].time // width:
            groups.append([])
        groups[-1].append(link)
    if len(groups[-1]) < fewest:
        rest = groups.pop()
        if is_over and groups:
            groups[-1] += rest
    return groups


def growth(links, now, period_links=2**17, since=-math.inf, category=None, released=None):
    """`links` are (user, item, time in nanoseconds). By user: the evidence, the graded links and the outgrowth."""
    adopters = naive.score(links).adopters
    times, width, start = bins_of(links)
    in_bin = Counter(time // width for time in times)
    periods = max(sum(min(len(each), 50) for each in adopters.values()) // period_links, 1)
    so_far = dict(zip(in_bin, accumulate(in_bin.values()), strict=True))
    edges = {min(b for b in so_far if so_far[b] >= len(times) * n // periods) for n in range(1, periods)} - {
        min(in_bin)
    }

    def period(link):
        return sum(edge <= link.time // width for edge in edges)

    by_user, by_band = defaultdict(list), defaultdict(list)
    for link in early_links(adopters, start, released or {}, since):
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
        strata = strata_of(own, category or {})
        for group in (group for each in strata for group in groups_of(*each, width, is_over=number < len(edges))):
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


def picking_now(links, outgrowth, now):
    """By item, its score. `outgrowth` is by alerting user."""
    scored = naive.score(links)
    adopters = scored.adopters
    picks = [link for link in early_links(adopters, bins_of(links)[2], {}) if link.user in outgrowth]
    spans = sorted(own[:50][-1][0] - own[0][0] for link in picks if len(own := adopters[link.item]) > 1)
    lifetime, scores = max(spans[math.ceil(0.75 * (len(spans) - 1))], 1800 * 10**9), Counter()
    for link in picks:
        own = adopters[link.item]
        is_young = now - own[0][0] < 2 * lifetime and link.item not in scored.popular
        if now - link.time < lifetime and is_young and (len(own) > 50 or now - own[-1][0] < lifetime / 4):
            weight = max(math.log(outgrowth[link.user]), 0.05) * 0.5 ** (8 * (now - link.time) / lifetime)
            scores[link.item] += weight * len(own) / ((now - own[0][0]) / lifetime + 0.05)
    return scores

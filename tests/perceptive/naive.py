"""The definitions in plain Python, sharing nothing with the product."""

from collections import Counter, defaultdict
from fractions import Fraction
from statistics import StatisticsError, correlation


def counted(events):
    """{(user, item): (time, rating)}: the earliest of repeats, and of those the highest."""
    repeats = defaultdict(list)
    for user, item, time, rating in events:
        repeats[user, item].append((time, rating))
    return {pair: min(seen, key=lambda each: (each[0], -each[1])) for pair, seen in repeats.items()}


def perceptibility(events, awards, now, theta, top=5):
    """{user: (perceptibility, top ratings before the award)}."""
    ratings = counted(events)
    hits, before, rewarded = Counter(), Counter(), 0
    for item in {item for _, item in ratings}:
        dates = [float("-inf") if date is None else date for name, date in awards if name == item]
        if not dates or min(dates) > now:
            continue
        rewarded += 1
        own = {user: each for (user, name), each in ratings.items() if name == item}
        first, last = min(own.values())[0], max(own.values())[0]
        for user, (time, rating) in own.items():
            hits[user] += rating == top and time <= first + Fraction(str(theta)) * (last - first)
            before[user] += rating == top and time < min(dates)
    return {user: (hits[user] / rewarded if rewarded else 0, before[user]) for user, _ in ratings}


def _both_ways(events):
    by_user, by_item = defaultdict(dict), defaultdict(dict)
    for (user, item), (_, rating) in counted(events).items():
        by_user[user][item] = by_item[item][user] = rating
    return by_user, by_item


def correlation_reputation(events, rounds=50):
    by_user, by_item = _both_ways(events)
    reputation = {user: len(own) / len(by_item) for user, own in by_user.items()}
    for _ in range(rounds):
        quality = {}
        for item, own in by_item.items():
            weights = {user: reputation[user] or 1e-9 for user in own}
            quality[item] = sum(weights[user] * own[user] for user in own) / sum(weights.values())
        for user, own in by_user.items():
            try:
                reputation[user] = max(0, correlation(list(own.values()), [quality[item] for item in own]))
            except StatisticsError:
                reputation[user] = None
    return reputation


def beta_reputation(events):
    by_user, by_item = _both_ways(events)

    def side(user, item):
        lowest, highest = min(by_user[user].values()), max(by_user[user].values())
        rescaled = 2 * (by_user[user][item] - lowest) / (highest - lowest) - 1 if highest > lowest else 0
        return sign(rescaled)

    majority = {item: sign(sum(side(user, item) for user in own)) for item, own in by_item.items()}
    return {
        user: (sum(side(user, item) == majority[item] for item in own) + 1) / (len(own) + 2)
        for user, own in by_user.items()
    }


def sign(value):
    return (value > 0) - (value < 0)

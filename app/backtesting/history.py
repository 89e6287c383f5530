"""What happened when: to the leading user, and to discoveries and alerts."""

import numpy as np
import polars as pl

from ..operators.discoverers.ranking import ranked
from ..operators.engine.ticks import Alert
from ..operators.units import from_rfc3339, rfc3339
from ..state.native.arrays import Array
from .study import Section, Study, TooLittle

_LEADERS = 15
_PERIODS = 48
_MOST_LINKS = 5000


def leaders(study: Study) -> Section:
    """The replay's alerting users, and then those who came closest, with the thresholds that they were held to."""
    users, summary = study.replay.users, study.replay.summary
    kinds = [name for name in ("growth_evidence", "surprisal") if name in users.columns]
    best = [users.filter(pl.col(kind) > 0).top_k(_LEADERS, by=[kind, "user"]) for kind in kinds]
    rows = pl.concat([users.filter("alerting"), *best]).unique("user").to_dicts()
    if not rows:
        raise TooLittle("No user has any evidence of skill, so there is nobody to rank.")
    thresholds = {name: summary.get(name) for name in ("threshold", "alert_threshold", "growth_threshold")}
    alerting = {row["user"] for row in rows if row["alerting"]}
    return thresholds | {
        "users": ranked(rows, "alerting", _LEADERS, alerting, thresholds | {"rule": study.scoring.rule})
    }


def leading_user(study: Study) -> Section:
    """The links of the alerting user with the highest surprisal, or of whoever came closest."""
    study.need_discoveries()
    index = study.index
    row = study.users.row(study.users["alerting"].arg_max() or 0, named=True)
    links = np.flatnonzero(index.user == index.users.number(row["user"]))
    shown = links[(np.arange(len(links)) % -(-len(links) // _MOST_LINKS) == 0) | study.discovery[links]]
    items = index.item[shown]
    columns = index.items.texts(items).to_list(), shown.tolist(), index.degree[items].tolist()
    return {
        "user": row,
        "cutoff": study.summary["cutoff"],
        "links": study.reruns.catalog.named(
            [
                {
                    "item": item,
                    "timestamp": rfc3339(index.time_ns[link]),
                    "degree": degree,
                    "place": int(index.place[link]) if study.early[link] else None,
                }
                for item, link, degree in zip(*columns, strict=True)
            ]
        ),
    }


def over_time(study: Study) -> Section:
    """In equal periods: the links, those that ended as discoveries, the picks, and the users who were alerting."""
    times_ns = study.index.time_ns
    first_ns, last_ns = int(times_ns[0]), int(times_ns[-1])
    ends_ns = np.unique([first_ns + (last_ns - first_ns) * period // _PERIODS for period in range(1, _PERIODS + 1)])

    def so_far(ascending_ns: Array) -> Array:
        return np.searchsorted(ascending_ns, ends_ns, side="right")

    def period_of(alert: Alert) -> int:
        return int(np.searchsorted(ends_ns, min(from_rfc3339(alert["timestamp"]), last_ns)))

    # A user counts in each period that their alert touches, however briefly.
    alerting: list[set[str]] = [set() for _ in ends_ns]
    changes = [alert for alert in study.replay.alert_records if alert["kind"] == "discoverer"]
    resolved = {(x["user"], x["episode"]): period_of(x) for x in changes if x["status"] == "resolved"}
    for alert in study.firing("discoverer"):
        for users in alerting[period_of(alert) : resolved.get((alert["user"], alert["episode"]), _PERIODS) + 1]:
            users.add(alert["user"])
    picks_ns = np.sort([from_rfc3339(pick["timestamp"]) for pick in study.firing("pick")]).astype(np.int64)
    return {
        "until": [rfc3339(end_ns) for end_ns in ends_ns],
        "links": np.diff(so_far(times_ns), prepend=0).tolist(),
        "discoveries": np.diff(so_far(times_ns[study.discovery]), prepend=0).tolist(),
        "picks": np.diff(so_far(picks_ns), prepend=0).tolist(),
        "alerting": [len(users) for users in alerting],
    }

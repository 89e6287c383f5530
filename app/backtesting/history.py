"""What happened when: to the leading user, and to discoveries and alerts."""

import numpy as np

from ..operators.units import from_rfc3339, rfc3339
from ..state.native.arrays import Array
from .study import Section, Study

_PERIODS = 48
_MOST_LINKS = 5000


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
        "cutoff": study.looks[-1].totals.cutoff,
        "links": [
            {
                "item": item,
                "timestamp": rfc3339(index.time_ns[link]),
                "degree": degree,
                "place": int(index.place[link]) if study.early[link] else None,
            }
            for item, link, degree in zip(*columns, strict=True)
        ],
    }


def over_time(study: Study) -> Section:
    """In equal periods: the links, those that ended as discoveries, the picks, and the users alerting at the end."""
    study.need_discoveries()
    times_ns = study.index.time_ns
    first_ns, last_ns = int(times_ns[0]), int(times_ns[-1])
    ends_ns = np.unique([first_ns + (last_ns - first_ns) * period // _PERIODS for period in range(1, _PERIODS + 1)])

    def so_far(ascending_ns: Array) -> Array:
        return np.searchsorted(ascending_ns, ends_ns, side="right")

    def alerts_so_far(kind: str, status: str) -> Array:
        chosen = (alert for alert in study.alerts if (alert["kind"], alert["status"]) == (kind, status))
        return so_far(np.sort([min(from_rfc3339(alert["timestamp"]), last_ns) for alert in chosen]).astype(np.int64))

    return {
        "until": [rfc3339(end_ns) for end_ns in ends_ns],
        "links": np.diff(so_far(times_ns), prepend=0).tolist(),
        "discoveries": np.diff(so_far(times_ns[study.discovery]), prepend=0).tolist(),
        "picks": np.diff(alerts_so_far("pick", "firing"), prepend=0).tolist(),
        "alerting": (alerts_so_far("discoverer", "firing") - alerts_so_far("discoverer", "resolved")).tolist(),
    }

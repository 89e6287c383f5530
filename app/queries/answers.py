"""The shapes of the answers: types for Python callers, and the schemas of the OpenAPI description."""

from typing import Any, Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict  # pydantic cannot read the standard one before Python 3.12

from ..operators.discoverers.alerting import Basis

Kind: TypeAlias = Literal["discoverer", "pick", "perceptive", "rising_item"]
Feature: TypeAlias = dict[str, Any] | None
"""What an optional feature has to say. None when it is off, or knows nothing of the subject."""


class Named(TypedDict):
    """What the catalogue says of an item. `url` is only ever an http or https address."""

    name: NotRequired[str]
    category: NotRequired[str]
    url: NotRequired[str]


class Alert(Named):
    """A line of alerts.jsonl. Each kind adds its own scores."""

    id: str
    kind: Kind
    status: Literal["firing", "resolved"]
    user: NotRequired[str]
    item: NotRequired[str]
    timestamp: str
    episode: int
    tick: int
    basis: NotRequired[str]
    surprisal: NotRequired[float]
    growth_evidence: NotRequired[float]
    graded_links: NotRequired[int]
    outgrowth: NotRequired[float]
    probability: NotRequired[float | None]
    threshold: NotRequired[float]
    growth_threshold: NotRequired[float]
    good_at: NotRequired[list[str]]
    evidence: NotRequired[dict[str, Any]]


class Lines(TypedDict):
    """The moment that an answer describes, and the lines that scores were held against."""

    as_of: str | None
    rule: Literal["combined", "adjusted", "paper"]
    threshold: float
    alert_threshold: float
    growth_threshold: float | None
    cutoff: int


class Status(Lines):
    """The totals of summary.json."""

    events: int
    links: int
    users: int
    items: int
    popular_items: int
    early_links: int
    discoveries: int
    alerting: int
    p: float
    perceptive: Feature
    rising: Feature


class _Columns(TypedDict):
    user: str
    links: int
    early_links: int
    discoveries: int
    surprisal: float
    discoverer: bool
    alerting: bool
    adjusted_surprisal: float | None
    growth_evidence: NotRequired[float]
    graded_links: NotRequired[int]
    outgrowth: NotRequired[float]
    basis: NotRequired[Basis | None]
    good_at: NotRequired[list[str] | None]
    perceptibility: NotRequired[float | None]
    dfa: NotRequired[float | None]
    reputation: NotRequired[float | None]
    perceptive_probability: NotRequired[float | None]


class Score(_Columns):
    """A line of users.jsonl. Some columns come only with the rule `combined`, with awards or with forecasts."""

    rising_record: NotRequired[float]


class Condition(TypedDict):
    """An alert opens when all those of one `basis` are met, and stays open down to `holds_at`."""

    basis: Basis
    name: str
    met: bool
    value: float | None
    opens_at: float | None
    holds_at: float | None
    says: str


class _Verdict(TypedDict):
    verdict: str
    held_open: bool
    reason: str | None
    conditions: list[Condition]


class Judged(Score, _Verdict):
    """`held_open` is true of an alert that would not open now. `reason` explains that, or why there is no alert."""


class Ranking(Lines):
    """Best first, in the order asked for."""

    users: list[Judged]


class ScoreList(Lines):
    """The known users in the order asked, and the ids that have no links."""

    users: list[Score]
    unknown: list[str]


class Link(Named):
    """A link, with the item's degree now. `place` counts early adopters from 1, and is null for a later one."""

    item: str
    place: int | None
    degree: int
    timestamp: str


class GradedLink(Named):
    """`growth` counts the item's links after this one. `usual_growth` is that at about the same place and time."""

    item: str
    place: int
    timestamp: str
    growth: int
    usual_growth: float


class GrowthCase(TypedDict):
    """The links that counted most for and against a user. `misses` counts all that grew less than usual."""

    best: list[GradedLink]
    worst: list[GradedLink]
    misses: int


class Evidence(TypedDict):
    """`items` are the user's discoveries, largest first. `misses` are early links that are not discoveries."""

    expected_discoveries: float
    early_links: int
    misses: int
    hit_rate: float
    hit_rate_of_everyone: float
    last_discovery: str | None
    items: list[Link]
    growth: NotRequired[GrowthCase]


class Strength(TypedDict):
    """How a user's graded links did in one category. `good` is true when that is clearly better than their peers."""

    category: str
    graded_links: int
    outgrowth: float
    good: bool


class User(_Columns, _Verdict, Lines):
    """A user's scores, the evidence for them, their latest links and their alerts, both newest first."""

    window: str | None
    evidence: Evidence
    features: dict[str, float | None]
    perceptive_account: Feature
    rising_record: Feature
    strengths: list[Strength]
    lately_early: list[Link]
    latest_links: list[Link]
    alerts: list[Alert]


class Adopter(TypedDict):
    """The scores are 0 for a user who has no links within the window."""

    user: str
    place: int
    timestamp: str
    surprisal: float
    growth_evidence: NotRequired[float]
    alerting: bool


class Item(Named, Lines):
    """An item is popular when its degree is above the cutoff."""

    item: str
    degree: int
    popular: bool
    early_adopters: list[Adopter]
    forecast: Feature
    award: Feature
    alerts: list[Alert]


class Picker(TypedDict):
    user: str
    place: int
    timestamp: str
    outgrowth: float | None


class Pick(TypedDict):
    """A line of picking_now.jsonl."""

    rank: int
    item: str
    name: str | None
    category: str | None
    url: str | None
    degree: int
    first_link: str
    score: float
    forecast: float | None
    pickers: list[Picker]
    reason: str


class Picks(Lines):
    """Best first. `total` counts all the rows of the category asked for, and the list looks back `lately_seconds`."""

    total: int
    lately_seconds: float
    items: list[Pick]


class Category(TypedDict):
    """With its `items` on the picking-now list, and the alerting `users` who are good at it."""

    category: str
    items: int
    users: int


class Rising(TypedDict):
    """Open forecasts, most probable first."""

    enabled: bool
    items: list[dict[str, Any]]


class Perceptive(TypedDict):
    """The users who were early on most winners, and the items with no award yet that such users like."""

    enabled: bool
    users: list[dict[str, Any]]
    items: list[dict[str, Any]]


class RejectReason(TypedDict):
    """`latest` is a line of rejected.jsonl."""

    reason: str
    records: int
    latest: dict[str, Any]


class UserMatch(TypedDict):
    user: str
    links: int


class ItemMatch(Named):
    item: str
    degree: int


class Matches(TypedDict):
    """Those whose id or name holds the text: an exact match, and then those with most links."""

    users: list[UserMatch]
    items: list[ItemMatch]

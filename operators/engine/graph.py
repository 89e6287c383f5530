"""The steps, who waits on whom, and how a tick enters them."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...state.errors import FirstlightError
from ..alerts.step import AlertsStep
from ..alerts.tracker import AlertTracker
from ..branches.protocol import Branch
from ..branches.step import BranchesStep
from ..discoverers.adopters import AdoptersStep
from ..discoverers.cutoff import CutoffStep
from ..discoverers.evidence import EvidenceStep
from ..discoverers.history import HistoryStep
from ..discoverers.rates import RatesStep
from ..discoverers.rule import RULES
from ..discoverers.users import UsersStep
from ..discoverers.verdicts import VerdictsStep
from ..links.decode import DecodeStep
from ..links.shard import ItemShard
from ..links.step import LinksStep
from ..settings import ScoringSettings
from .messages import Routed, StepOutputs, TickHeader, message_for
from .ticks import Alert, Mode, Outcome, Tick, Totals

SENDERS = {
    "decode": ("feed",),
    "links": ("decode",),
    "cutoff": ("links",),
    "adopters": ("cutoff",),
    "rates": ("cutoff", "adopters"),
    "users": ("adopters", "rates"),
    "history": ("users", "rates"),
    "verdicts": ("rates", "users", "history"),
    "evidence": ("verdicts",),
    "branches": ("feed", "adopters", "verdicts"),
    "alerts": ("decode", "verdicts", "evidence", "branches"),
}
"""The steps in order, and whom each waits on. It is called with a list of messages from each, one a shard."""


class Engine:
    """All state and decisions, with no I/O. `stream.dataflow` runs it on Bytewax; `advance` runs it in place.

    `alerts` are those that earlier runs sent, and `models` what their side branches saved.
    """

    def __init__(
        self,
        scoring: ScoringSettings,
        shards: int = 1,
        branches: Sequence[Branch] = (),
        alerts: Iterable[Alert] = (),
        models: Mapping[str, bytes] | None = None,
        live: bool = False,
    ) -> None:
        self.scoring, self.shards, self.branches = scoring, shards, branches
        sent = list(alerts)
        tracker = AlertTracker(sent)
        self._alerting_at_start = frozenset(tracker.alerting_users())
        self.item_shards = items = [ItemShard(scoring.early_count) for _ in range(shards)]
        only_shard = items[0] if shards == 1 else None
        self.user_shards = [UsersStep(only_shard.users if only_shard else None) for _ in range(shards)]
        self.rates, self.verdicts = RatesStep(), VerdictsStep(scoring, tracker.alerting_users())
        self._alerts = AlertsStep(scoring, tracker)
        self._steps: dict[str, Sequence[Callable[..., StepOutputs]]] = {
            "decode": [DecodeStep(shards)] * shards,
            "links": [LinksStep(shard, scoring, bool(branches)) for shard in items],
            "cutoff": [CutoffStep(scoring)],
            "adopters": [AdoptersStep(shard, shards, bool(branches)) for shard in items],
            "rates": [self.rates],
            "users": self.user_shards,
            "history": [HistoryStep(shard, RULES[scoring.rule]) for shard in items],
            "verdicts": [self.verdicts],
            "evidence": [EvidenceStep(shard, scoring.picks_per_day > 0) for shard in items],
            "branches": [BranchesStep(branches, only_shard, sent, models or {}, live)],
            "alerts": [self._alerts],
        }
        self._ticks = 0
        self._fingerprint = zlib.crc32(repr((scoring, shards, bool(branches))).encode())

    @property
    def totals(self) -> Totals:
        """As of the last finished tick."""
        return self._alerts.totals

    def width(self, step: str) -> int:
        """How many shards a step has."""
        return 1 if step == "feed" else len(self._steps[step])

    def admit(self, tick: Tick) -> tuple[TickHeader, StepOutputs]:
        """Number a tick, and hand out its shares."""
        self._ticks += tick.mode is not Mode.LOAD
        header = TickHeader(
            number=self._ticks,
            now_ns=tick.now_ns,
            mode=tick.mode,
            save=tick.save,
            settle=tick.settle or tick.last,
            last=tick.last,
            cuts_ns=tick.cuts_ns,
            coming_events=tick.coming_events // self.shards,
            alerting_at_start=self._alerting_at_start if self._ticks == 1 else frozenset(),
            fingerprint=self._fingerprint,
        )
        shares = tick.shares or [tick.events]
        return header, {"decode": Routed([*shares, *[None] * (self.shards - len(shares))]), "branches": tick.awards}

    def run_step(self, step: str, shard: int, header: TickHeader, inbox: dict[str, list[Any]]) -> StepOutputs:
        if header.fingerprint != self._fingerprint:
            raise FirstlightError("the processes of a cluster must be given the same settings")
        if header.mode is Mode.LOAD and step not in ("decode", "links", "alerts"):
            return {}
        return self._steps[step][shard](header, **inbox)

    def advance(self, tick: Tick) -> Outcome:
        """Run one tick through every step, on this thread."""
        header, admitted = self.admit(tick)
        all_outputs = {"feed": [admitted]}
        for step, senders in SENDERS.items():
            all_outputs[step] = [
                self.run_step(
                    step,
                    shard,
                    header,
                    {
                        sender: [message_for(outputs, step, shard) for outputs in all_outputs[sender]]
                        for sender in senders
                    },
                )
                for shard in range(self.width(step))
            ]
        outcome: Outcome = all_outputs["alerts"][0]["outcome"]
        return outcome

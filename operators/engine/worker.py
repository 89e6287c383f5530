"""One worker's part in a tick: runs each round once it has that round's envelopes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ...state.errors import FirstlightError
from .envelopes import HEADER, UNMET, Envelope, Messages
from .messages import Admitted, TickHeader
from .rounds import Part, Rounds, Task, Unmet
from .ticks import Outcome


class Worker:
    """Holds no state of the steps, only the messages of the tick in flight."""

    _header: TickHeader

    def __init__(self, rounds: Rounds, shard: int, fingerprint: int) -> None:
        self._rounds, self._shard, self._fingerprint = rounds, shard, fingerprint
        self._serial, self._round, self._unmet = 0, 1, Unmet()
        self._arrived: dict[tuple[int, int], list[Envelope]] = {}  # by tick and round
        self._inbox: dict[int, dict[int, Any]] = defaultdict(dict)  # by edge, then by sender
        self._for_all: dict[int, Any] = {}  # by edge
        self._for_each: dict[int, dict[int, Any]] = defaultdict(dict)  # by receiver, then by edge

    def begin(self, header: TickHeader, admitted: Admitted) -> list[Envelope]:
        """On worker 0: the feed's envelopes, one for each worker."""
        self._serial, self._round, self._unmet, self._for_all = self._serial + 1, 0, Unmet(), {HEADER: header}
        self._send(self._part().tasks[0], admitted, own=None)
        return self._sealed()

    def receive(self, envelope: Envelope, finish: Callable[[Outcome], None]) -> list[Envelope]:
        """Runs the rounds that this envelope lets it. Worker 0 calls `finish` once all workers are at rest."""
        if envelope.error:
            raise envelope.error
        if HEADER in envelope.messages:
            self._start(envelope)
        self._arrived.setdefault((envelope.serial, envelope.round), []).append(envelope)
        rounds, shard, sent, output = self._rounds, self._shard, [], None
        while self._round <= rounds.last and self._open_round():
            for task in self._part().tasks:
                if self._unmet.isdisjoint(task.step.conditions):
                    output = task.step.shards[shard](self._header, *self._taken(task.inputs))
                    self._send(task, output, own=shard)
            sent += self._sealed()
        if not isinstance(output, Outcome):
            return sent
        finish(output)
        return []  # they could only tell the others that the rest is skipped

    def _start(self, first: Envelope) -> None:
        """The last tick may have ended without this worker, which then still waits for one of its rounds."""
        self._header, self._serial, self._round, self._unmet = first.messages[HEADER], first.serial, 1, Unmet()
        if self._header.fingerprint != self._fingerprint:
            raise FirstlightError("the processes of a cluster must be given the same settings")
        self._arrived = {key: early for key, early in self._arrived.items() if key[0] >= self._serial}
        self._inbox.clear()

    def _part(self) -> Part:
        return self._rounds.part(self._round, self._shard, self._unmet)

    def _open_round(self) -> bool:
        """Takes in the round's envelopes, if all have come."""
        key = self._serial, self._round
        if len(self._arrived.get(key, ())) < self._part().awaited:
            return False
        for envelope in self._arrived.pop(key, ()):
            self._unmet = self._unmet.union(envelope.messages.get(UNMET, ()))
            for edge, message in envelope.messages.items():
                self._inbox[edge][envelope.sender_shard] = message
        return True

    def _taken(self, edges: Sequence[int | None]) -> list[list[Any]]:
        inbox = self._inbox
        return [_in_order(inbox.pop(edge)) if edge in inbox else [] for edge in edges]

    def _send(self, task: Task, output: Any, own: int | None) -> None:
        """What is for the shard `own` needs no envelope."""
        for number in task.decides:
            if output is None or not self._rounds.conditions[number].holds(output):
                self._for_all[UNMET] = self._unmet = self._unmet | {number}
        for number, edge, receiver, crosses in () if output is None else task.routes:
            if not self._unmet.isdisjoint(receiver.conditions) or (picked := edge.pick(output)) is None:
                continue
            if edge.is_split:
                for shard, part in enumerate(picked):
                    if part is not None:
                        self._put(number, part, shard, own)
            elif crosses and receiver.width > 1:
                self._for_all[number] = picked
                if own is not None:
                    self._inbox[number][own] = picked
            else:
                self._put(number, picked, 0 if crosses else self._shard, own)

    def _put(self, edge: int, message: Any, shard: int, own: int | None) -> None:
        if shard == own:
            self._inbox[edge][shard] = message
        else:
            self._for_each[shard][edge] = message

    def _sealed(self) -> list[Envelope]:
        """Ends the round."""
        receivers = self._part().receivers
        common, own, self._for_all, self._for_each = Messages(self._for_all), self._for_each, {}, defaultdict(dict)
        self._round += 1
        return [
            Envelope(self._shard, to, self._serial, self._round, Messages(common | own[to]) if to in own else common)
            for to in receivers
        ]


def _in_order(by_sender: dict[int, Any]) -> list[Any]:
    return [by_sender[sender] for sender in sorted(by_sender)] if len(by_sender) > 1 else [*by_sender.values()]

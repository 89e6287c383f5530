"""One worker's part in a tick: runs each round once it has that round's envelopes."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ...state.errors import FirstlightError
from .envelopes import Envelope
from .messages import Admitted, TickHeader
from .rounds import Rounds, Task, Unmet
from .ticks import Outcome


class Worker:
    """Holds no state of the steps, only the messages of the tick in flight."""

    _header: TickHeader

    def __init__(self, rounds: Rounds, shard: int, fingerprint: int) -> None:
        self._rounds, self._shard, self._fingerprint = rounds, shard, fingerprint
        self._round, self._unmet = 1, Unmet()
        self._arrived: dict[int, list[Envelope]] = defaultdict(list)  # by round
        self._inbox: dict[int, dict[int, Any]] = defaultdict(dict)  # by edge, then by sender
        self._outbox: dict[int, dict[int, Any]] = defaultdict(dict)  # by receiver, then by edge

    def begin(self, header: TickHeader, admitted: Admitted) -> list[Envelope]:
        """On worker 0: the feed's envelopes, one for each worker."""
        self._header, self._round, self._unmet = header, 0, Unmet()
        self._send(self._rounds.tasks(0, 0)[0], admitted, own=None)
        return self._sealed()

    def receive(self, envelope: Envelope, finish: Callable[[Outcome], None]) -> list[Envelope]:
        """Runs the rounds that this envelope lets it. Worker 0 calls `finish` once all workers are at rest."""
        if envelope.error:
            raise envelope.error
        if envelope.header.fingerprint != self._fingerprint:
            raise FirstlightError("the processes of a cluster must be given the same settings")
        if envelope.round == 1:  # the last tick may have ended without this worker
            self._header, self._round, self._unmet = envelope.header, 1, Unmet()
            self._inbox.clear()
        self._arrived[envelope.round].append(envelope)
        rounds, shard, sent = self._rounds, self._shard, []
        while self._round <= rounds.last and self._open_round():
            for task in rounds.tasks(self._round, shard):
                if not task.step.conditions & self._unmet:
                    output = task.step.shards[shard](self._header, *map(self._messages, task.inputs))
                    self._send(task, output, own=shard)
                    if task.step is rounds.steps[-1] and output:
                        finish(output)
            sent += self._sealed()
        return sent

    def _open_round(self) -> bool:
        """Takes in the round's envelopes, if all have come."""
        if len(self._arrived[self._round]) < self._rounds.senders(self._round, self._shard, self._unmet):
            return False
        for envelope in self._arrived.pop(self._round):
            assert envelope.header.number == self._header.number, "two ticks are in flight"
            self._unmet |= envelope.unmet
            for edge, message in envelope.messages.items():
                self._inbox[edge][envelope.sender_shard] = message
        return True

    def _messages(self, edge: int | None) -> list[Any]:
        by_sender = None if edge is None else self._inbox.pop(edge, None)
        return [by_sender[sender] for sender in sorted(by_sender)] if by_sender else []

    def _send(self, task: Task, output: Any, own: int | None) -> None:
        """What is for the shard `own` needs no envelope."""
        for number in task.decides:
            if output is None or not self._rounds.conditions[number].holds(output):
                self._unmet |= {number}
        for route in () if output is None else task.routes:
            if route.receiver.conditions & self._unmet or (picked := route.edge.pick(output)) is None:
                continue
            for shard in route.shards(self._shard):
                message = (picked[shard] if picked else None) if route.edge.is_split else picked
                if message is not None and shard == own:
                    self._inbox[route.number][shard] = message
                elif message is not None:
                    self._outbox[shard][route.number] = message

    def _sealed(self) -> list[Envelope]:
        """Ends the round."""
        receivers = self._rounds.receivers(self._round, self._shard, self._unmet)
        self._round += 1
        sent = [Envelope(self._header, self._shard, to, self._outbox[to], self._round, self._unmet) for to in receivers]
        self._outbox.clear()
        return sent

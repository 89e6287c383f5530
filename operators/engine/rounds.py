"""Fuses steps into rounds. A worker runs a round's steps in one go, and then sends at most one envelope to each peer.

Shard n of every step is on worker n. A step is in the first round by which all its messages can have reached it.
"""

from collections import defaultdict
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from .wiring import Edge, Graph, Step

Unmet: TypeAlias = frozenset[int]
"""The conditions that are known not to hold in a tick."""


class Route(NamedTuple):
    """An edge, as its sender sees it."""

    number: int
    """Among all edges."""
    edge: Edge
    receiver: Step[Any]
    crosses: bool
    """Whether it may lead to another worker."""


class Task(NamedTuple):
    """A step with the numbers of its edges, where its output goes, and the conditions that it decides."""

    step: Step[Any]
    inputs: list[int | None]
    routes: list[Route]
    decides: list[int]


class Part(NamedTuple):
    """What one worker does in a round."""

    awaited: int
    """How many envelopes it needs before it begins."""
    tasks: list[Task]
    receivers: list[int]


class Rounds:
    """Round 0 is the feed's."""

    def __init__(self, graph: Graph) -> None:
        self.steps, self.conditions = graph.steps, graph.conditions
        self._workers = max(step.width for step in graph.steps)
        self._round_of: dict[Step[Any], int] = {graph.feed: 0}
        tasks, edges = {graph.feed: Task(graph.feed, [], [], [])}, 0
        for step in graph.steps:
            task = tasks[step] = Task(step, [], [], [])
            earliest = [1, *(self._decided_in(each) + (step.width > 1) for each in step.conditions)]
            for edge in step.edges:
                task.inputs.append(edges if edge else None)
                if edge:
                    crosses = not edge.is_local and max(edge.sender.width, step.width) > 1
                    tasks[edge.sender].routes.append(Route(edges, edge, step, crosses))
                    earliest.append(self._round_of[edge.sender] + crosses)
                    edges += 1
            self._round_of[step] = max(earliest)
        for number, condition in enumerate(graph.conditions):
            tasks[condition.decider].decides.append(number)
        self.last = max(self._round_of.values())
        assert self._round_of[self.steps[-1]] == self.last, "the outcome must wait for every step"
        self._tasks: dict[int, list[Task]] = defaultdict(list)
        for step, task in tasks.items():
            self._tasks[self._round_of[step]].append(task)
        self._parts: dict[tuple[int, int, Unmet], Part] = {}

    def part(self, number: int, worker: int, unmet: Unmet) -> Part:
        if (part := self._parts.get((number, worker, unmet))) is None:
            awaited = sum(to == worker for _, to in self._exchange(number - 1, unmet))
            tasks = [task for task in self._tasks[number] if worker < task.step.width]
            receivers = sorted(to for sender, to in self._exchange(number, unmet) if sender == worker)
            part = self._parts[number, worker, unmet] = Part(awaited, tasks, receivers)
        return part

    def _decided_in(self, condition: int) -> int:
        return self._round_of[self.conditions[condition].decider]

    def _exchange(self, number: int, unmet: Unmet) -> set[tuple[int, int]]:
        """Who sends to whom after a round. It goes only by what earlier rounds decided, since all know that."""
        if number == 0:
            return {(0, worker) for worker in range(self._workers)}
        unmet, pairs = frozenset(each for each in unmet if self._decided_in(each) < number), set[tuple[int, int]]()
        for step, _, routes, decides in self._tasks[number]:
            if not step.conditions & unmet:
                widths = [x.receiver.width for x in routes if x.crosses and not x.receiver.conditions & unmet]
                pairs |= set(product(range(step.width), range(self._workers if decides else max(widths, default=0))))
        return {(sender, to) for sender, to in pairs if sender != to}

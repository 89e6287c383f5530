"""A live run on a thread of the test's own process, and small logs to feed it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import numpy as np
import orjson
import polars as pl
from click.testing import CliRunner

from firstlight.cli.commands.run import SECTIONS
from firstlight.cli.main import cli
from firstlight.config.settings import Settings
from firstlight.jobs import live as run
from firstlight.jobs.replay import replay
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import Events
from firstlight.stream.live.reports import Batch
from firstlight.stream.live.stopping import Stop
from firstlight.stream.storage.snapshot import Snapshot

T0 = 1_600_000_000
SCORES = ["user", "links", "discoveries", "surprisal", "discoverer"]


def event(user, item, timestamp=T0, **more):
    return {"user": user, "item": item, "timestamp": timestamp, **more}


def crowd():
    """Among 2,000 items, the 15 named `hit-N` are popular. Nobody has more than one discovery."""
    hits = [event(f"fan-{h}-{n}", f"hit-{h}", T0 + 100 + n) for h in range(15) for n in range(20)]
    moments = [
        40,
        50,
        98,
        99,
        100,
        101,
        102,
        103,
        104,
    ]  # all at which a test makes discoveries, so none is a lucky time
    return hits + [event(idler(n % 500), f"dud-{n // 2}", T0 + moments[n % 9]) for n in range(3970)]


def idler(number):
    """Most are fans, who would look like puppets if they took nothing but a hit."""
    return f"fan-{number // 20}-{number % 20}" if number < 300 else f"idler-{number}"


def feat(user, timestamp=T0 + 99):
    """With the crowd, this makes a user alert."""
    return [event(user, f"hit-{h}", timestamp) for h in range(15)]


def eclipse(timestamp=T0 + 50):
    """Earlier links to every hit, which take those discoveries away again."""
    return [event(f"rival-{timestamp}-{h}-{n}", f"hit-{h}", timestamp) for h in range(15) for n in range(5)]


def until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def rows(path):
    return [orjson.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def firstlight(*arguments, **options):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, **options)


def replayed(events, **settings):
    return replay(pl.DataFrame(events), **settings).users.select(SCORES).sort("user").rows()


class Site:
    """A topic, a state folder, an alerts file and an output folder."""

    def __init__(self, kafka, folder, partitions=2):
        self.kafka, self.topic = kafka, kafka.topic(partitions)
        self.state, self.out, self.alerts_file = folder / "state", folder / "out", folder / "alerts.jsonl"

    def send(self, values, **options):
        self.kafka.send(self.topic, values, **options)

    def settings(self, **settings):
        own = {"brokers": self.kafka.address, "topic": [self.topic], "alerts_file": self.alerts_file}
        return Settings(SECTIONS, own | {"group": self.topic, "checkpoint_every": "100ms"} | settings)

    def run(self, **settings):
        """Reads to the end, and returns the summary."""
        run.run_live(self.settings(stop_at_end=True, **settings), self.state, self.out, Stop())
        return orjson.loads((self.out / "summary.json").read_bytes())

    @contextmanager
    def running(self, prepare=lambda status: None, live=True, **settings):
        """Gives the run's `RunStatus`, with `ended`, a future, and worker 0's `reading` added.

        `prepare` gets it before anything is read.
        """
        stop, found, make_feed = Stop(), [], run.LiveFeed

        def spy(status, services, *others, **options):
            status.reading = services.sources[0].call(lambda source: source.reading).result()
            prepare(status)
            found.append(status)
            return make_feed(status, services, *others, **options)

        with ThreadPoolExecutor(1) as thread, mock.patch.object(run, "LiveFeed", spy):
            ended = thread.submit(run.run_live, self.settings(**settings), self.state, self.out, stop)
            try:
                until(lambda: ended.done() or (found and (found[0].phase == "live" or not live)), 300)
                if ended.done():
                    ended.result()
                found[0].ended = ended
                yield found[0]
            finally:
                stop.request()
        ended.result()

    def alerts(self):
        return rows(self.alerts_file)

    def story(self):
        return [(alert["user"], alert["status"]) for alert in self.alerts() if alert["kind"] == "discoverer"]

    def scores(self):
        return pl.read_ndjson(self.out / "users.jsonl", infer_schema_length=None).select(SCORES).sort("user").rows()

    def rejects(self):
        return rows(self.state / "rejected.jsonl")

    def stored(self):
        return stored(self.state)


def stored(state):
    """Sorted (user, item, time in nanoseconds)."""
    return rows_of(Snapshot(state).events())


def rows_of(parts):
    return sorted(
        row
        for part in parts
        for row in zip(part.user.to_list(), part.item.to_list(), part.time_ns.tolist(), strict=True)
    )


def batch(*events, **columns):
    """`Events` from (user, item, time in nanoseconds)."""
    users, items, times_ns = zip(*events, strict=True)
    arrays = {name: np.array(column) for name, column in columns.items()}
    return Events(Texts.of(users), Texts.of(items), np.array(times_ns, np.int64), **arrays)


def held_in(folder, events):
    """As a worker of process 0 hands them to the checkpoints."""
    held = Batch(0, 0, time.monotonic_ns(), len(events), events.nbytes, 0, None)
    folder.shares.served.hold(held.key, events)
    return [held]


def traces(folder, text):
    """The names of the files that hold this text."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return [file.name for file in files if text.encode() in file.read_bytes()]

"""Requests to send set-aside alerts again, as empty files in the state folder, so that they outlast any process."""

from collections.abc import Iterable
from pathlib import Path

from ...operators.alerts.tracker import subject_of
from ...operators.engine.ticks import Alert
from ..storage.disk import replace_file, writing


class ResendRequest:
    """For one sink. It is made by any process, and begun and finished by the one that holds the folder."""

    def __init__(self, folder: Path, sink: str) -> None:
        self._asked, self._begun = folder / f"resend.{sink}", folder / f"resending.{sink}"

    @property
    def is_open(self) -> bool:
        return self._asked.exists() or self._begun.exists()

    def make(self) -> None:
        replace_file(self._asked, b"")

    def begin(self) -> bool:
        """Whether there is one to serve, new or interrupted. A request made from now on is a further one."""
        if self._asked.exists():
            with writing(self._begun):
                self._asked.replace(self._begun)
        return self._begun.exists()

    def finish(self) -> None:
        with writing(self._begun):
            self._begun.unlink(missing_ok=True)


def with_latest(refused: list[Alert], raised: Iterable[Alert]) -> list[Alert]:
    """Adds each subject's latest alert, so that a receiver does not end on a `firing` that has since resolved."""
    last_refused = {subject_of(alert): alert["id"] for alert in refused}
    latest = {subject: alert for alert in raised if (subject := subject_of(alert)) in last_refused}
    return refused + [alert for subject, alert in latest.items() if alert["id"] != last_refused[subject]]

"""Objects that each have a thread of their own, and that process 0 calls in whichever process they are."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

Served = TypeVar("Served", covariant=True)
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class Service(Protocol[Served]):
    def call(
        self,
        method: Callable[Concatenate[Served, Arguments], Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Future[Result]:
        """Its calls are made one at a time. The arguments and the result may be pickled.

        A feed must not block on the future, since an answer from another process comes through the feed's thread.
        """


class LocalService(Generic[Served]):
    def __init__(self, served: Served, name: str) -> None:
        self.served, self._thread = served, ThreadPoolExecutor(1, thread_name_prefix=name)

    def call(self, method: Callable[..., Result], *arguments: Any, **named: Any) -> Future[Result]:
        return self._thread.submit(method, self.served, *arguments, **named)

    def close(self) -> None:
        """Waits for the call that is under way."""
        self._thread.shutdown(cancel_futures=True)


def results(calls: Iterable[Future[Result]]) -> list[Result]:
    """Makes all the calls at once, and waits for all of them even if one fails."""
    wait(futures := list(calls))
    return [future.result() for future in futures]

"""The one error that users are meant to see."""

from collections.abc import Iterable


class FirstlightError(Exception):
    """Something the user can put right. The message is one line naming the cause and, if it can, the fix."""


def masked(message: str, secrets: Iterable[str]) -> str:
    """A library's message with none of these secrets left in it."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):  # one secret may hold another
        message = message.replace(secret, "***")
    return message

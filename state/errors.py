"""The one error that users are meant to see."""


class FirstlightError(Exception):
    """Something the user can put right. The message is one line naming the cause and, if it can, the fix."""

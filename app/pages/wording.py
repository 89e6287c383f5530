"""Moments and estimates as the report writes them."""

from ..operators.units import from_rfc3339


def in_round_figures(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 else f"{number:.2g}"


def step_of(timestamp: str, step_s: float) -> float:
    return from_rfc3339(timestamp) / round(step_s * 1e9)


def moment_in_words(timestamp: str, step_s: float | None) -> str:
    """The date, or the step if the log's times are plain steps of this length."""
    return timestamp[:10] if step_s is None else f"step {step_of(timestamp, step_s):,.15g}"

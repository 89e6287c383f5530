"""The sentences that the commands and the live page share. None of them holds an id."""

from collections.abc import Mapping
from typing import Any

from ..operators.units import counted


def moment(timestamp: str) -> str:
    """To the second, in UTC."""
    return timestamp[:19].replace("T", " ")


def record_of(record: Mapping[str, Any]) -> str:
    picks = counted(record["early_picks"], "earlier early pick")
    return f"Forecasts credit their {picks} with {record['record']:.2f} times the usual growth."


def perceptibility_of(view: Mapping[str, Any]) -> str:
    chance = view["probability"]
    return (
        f"They gave an early top rating to {counted(view['early_awards'], 'award winner')},"
        f" a perceptibility of {view['perceptibility']:.1%},"
        f" which {'passes' if view['perceptive'] else 'does not pass'} the paper's test."
    ) + ("" if chance is None else f" From how they rate, high perceptibility is {chance:.0%} likely.")

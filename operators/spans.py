"""Lengths of time in words."""

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def unit_for(seconds: float) -> tuple[str, int]:
    """The name, and the length in seconds, of the largest unit that fits twice."""
    return next((unit for unit in _UNITS if seconds >= 2 * unit[1]), _UNITS[-1])


def span_in_words(seconds: float) -> str:
    name, size = unit_for(seconds)
    count = f"{seconds / size:,.1f}".removesuffix(".0") if seconds >= 1 else f"{seconds:.2g}"
    return f"{count} {name}" + ("" if count == "1" else "s")

"""The parts of a Plotly figure, as plain JSON that static/charts.js draws.

Colours are names of the stylesheet's variables, so one figure suits both light and dark.
"""

import html
from collections import Counter
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import Any, TypeAlias

from ..operators.units import without_middle

Figure: TypeAlias = dict[str, Any]
Trace: TypeAlias = dict[str, Any]

ACCENT = "--accent"
BLUE = "--blue"
GREEN = "--green"
PURPLE = "--purple"
GREY = "--grey"
BAND = "--band"
INK = "--ink"


def label(text: str, longest: int = 60) -> str:
    """Users' text made fit for a label, where Plotly would read some HTML. Never put it in a `hovertemplate`."""
    return html.escape(without_middle(text, longest), quote=False)


def short_ids(ids: Sequence[str], longest: int) -> list[str]:
    """As plain text. Ids that would look alike are shown from where they begin to differ, and failing that numbered."""
    short = {text: without_middle(text, longest) for text in ids}
    alike = _sharing_a_value(short)
    shared = len(commonprefix(alike))  # noqa: RUF071
    short |= {text: without_middle("…" * bool(shared) + text[shared:], longest) for text in alike}
    short |= {text: f"{short[text]} ({number})" for number, text in enumerate(_sharing_a_value(short), start=1)}
    return [short[text] for text in ids]


def _sharing_a_value(texts: dict[str, str]) -> list[str]:
    uses = Counter(texts.values())
    return [key for key, text in texts.items() if uses[text] > 1]


def figure(traces: Iterable[Trace], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    return {"data": list(traces), "layout": {"xaxis": x, "yaxis": y, **layout}}


def axis(title: str = "", **style: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **style}


def log_axis(title: str, **style: Any) -> dict[str, Any]:
    return axis(title, type="log", minorloglabels="complete", **style)


def share_axis(title: str, **style: Any) -> dict[str, Any]:
    return axis(title, **{"tickformat": ".0%", "rangemode": "tozero", **style})


def line(name: str, x: Iterable[Any], y: Iterable[Any], color: str, dash: str = "solid", **style: Any) -> Trace:
    stroke = {"color": color, "dash": dash, "width": 2.2 if dash == "solid" else 1.4}
    return {"type": "scatter", "mode": "lines", "name": name, "x": list(x), "y": list(y), "line": stroke, **style}


def points(name: str, x: Iterable[Any], y: Iterable[Any], color: str, size: float = 6, **style: Any) -> Trace:
    marker = {"color": color, "size": size}
    return {"type": "scatter", "mode": "markers", "name": name, "x": list(x), "y": list(y), "marker": marker, **style}


def bars(name: str, x: Iterable[Any], y: Iterable[Any], color: str, **style: Any) -> Trace:
    return {"type": "bar", "name": name, "x": list(x), "y": list(y), "marker": {"color": color}, **style}


def band(
    name: str, x: Sequence[Any], low: Sequence[Any], high: Sequence[Any], color: str = BAND, **style: Any
) -> Trace:
    outline = line(name, [*x, *reversed(x)], [*high, *reversed(low)], color, hoverinfo="skip", **style)
    return outline | {"fill": "toself", "fillcolor": color, "line": {"width": 0}}


def whiskers(values: Sequence[float], low: Sequence[float], high: Sequence[float], color: str = INK) -> dict[str, Any]:
    """An `error_x` or `error_y` that spans each value's interval."""
    return {
        "array": [top - value for value, top in zip(values, high, strict=True)],
        "arrayminus": [value - bottom for value, bottom in zip(values, low, strict=True)],
        "color": color,
        "thickness": 1,
        "width": 3,
    }


def hover(texts: Iterable[str]) -> dict[str, Any]:
    """The style of a trace that shows these texts, whose ids have been through `label`."""
    return {"hovertext": list(texts), "hoverinfo": "text"}

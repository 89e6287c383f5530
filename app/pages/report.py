"""report.html: one file that needs no network, made from backtest.json alone."""

from functools import partial
from typing import Any

from markupsafe import Markup

from ..operators.spans import span_in_words
from ..operators.units import counted
from .assets import STATIC, plotly_js, templates
from .perceptive_charts import MODELS, by_model
from .report_charts import METHODS, charts_of
from .wording import in_round_figures, moment_in_words


def render_report(findings: dict[str, Any]) -> str:
    environment = templates()
    environment.filters |= {
        "count": "{:,}".format,
        "about": in_round_figures,
        "counted": counted,
        "percent": _percent,
        "moment": partial(moment_in_words, step_s=findings["step_s"]),
        "span": span_in_words,
    }
    ours = {name: (STATIC / name).read_text(encoding="utf-8") for name in ("style.css", "charts.js")}
    return environment.get_template("report.html").render(
        findings,
        charts=charts_of(findings),
        method_names={key: name for key, (name, _) in METHODS.items()},
        model_names={key: name for key, (name, _, _) in MODELS.items()},
        by_model=by_model,
        style=Markup(ours["style.css"]),
        scripts=[Markup(plotly_js().read_text(encoding="utf-8")), Markup(ours["charts.js"])],
    )


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if abs(share) < 0.0995 else f"{share:.0%}"

"""report.html: one file that needs no network, made from backtest.json alone."""

import re
from typing import Any

from markupsafe import Markup, escape

from .assets import STATIC, plotly_js, templates
from .perceptive_charts import MODELS, by_model
from .report_charts import METHODS, charts_of
from .spans import span_in_words


def render_report(findings: dict[str, Any]) -> str:
    environment = templates()
    environment.filters |= {
        "count": "{:,}".format,
        "percent": "{:.0%}".format,
        "span": span_in_words,
        "flags": _with_flags_as_code,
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


def _with_flags_as_code(sentence: str) -> Markup:
    return Markup(re.sub(r"--[a-z-]+", r"<code>\g<0></code>", escape(sentence)))

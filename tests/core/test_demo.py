"""The first thing that a newcomer runs."""

import orjson
import polars as pl
from click.testing import CliRunner

from firstlight.cli.main import cli


def test_the_demo_shows_true_alerts_and_ends_in_the_list_with_names_and_categories(tmp_path):
    said = " ".join(CliRunner().invoke(cli, ["demo", "--out", str(tmp_path)], catch_exceptions=False).stdout.split())
    alerts = list(map(orjson.loads, (tmp_path / "alerts.jsonl").read_bytes().splitlines()))
    skilled = set(pl.read_csv(tmp_path / "log-types.csv").filter("fitness_driven")["user"])
    alerted = {alert["user"] for alert in alerts if alert["kind"] == "discoverer"}
    assert len(alerted & skilled) >= max(20, 0.9 * len(alerted))
    assert f"{len(alerted)} users raised a discoverer alert, and {len(alerted & skilled)} of them" in said
    first = next(alert for alert in alerts if alert["kind"] == "discoverer")
    assert "{user} {basis} {links} {growth_evidence:.1f}".format(**first) in said

    listed = pl.read_ndjson(tmp_path / "picking_now.jsonl").head(10)
    assert listed.join(pl.read_csv(tmp_path / "catalog.csv"), on=["item", "name", "category"]).height == 10
    assert f"Report: {tmp_path / 'report.html'} Picking now" in said
    assert said.endswith(
        " ".join("{rank} {item} {name} {category} {reason}".format(**row) for row in listed.to_dicts())
    )

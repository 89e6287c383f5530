"""Every example in the README and under docs/ runs. docs_examples.py says how one is marked."""

import functools
import os
import re
import shutil
import sys
from pathlib import Path

import click
import numpy as np
import polars as pl
import pytest

import firstlight
from tests.docs_examples import BROKER, Example, Reader, examples_in
from tests.live.broker import real_kafka  # noqa: F401

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The files that examples may take for granted. `user-12` is early on the largest items, such as `item-34`."""
    folder = tmp_path_factory.mktemp("samples")
    pace = {"items_per_step": 2, "lifetime": 120, "min_activity": 0.005, "max_activity": 0.04}
    log = firstlight.simulate(users=400, fitness_users=12, steps=4300, warm_up=300, **pace).log
    largest = log.group_by("item").len().top_k(12, by=["len", "item"]).sort("len", "item")["item"].to_list()
    is_discovery = pl.col("item").is_in(largest) & (pl.int_range(pl.len()).over("item") == pl.len().over("item") % 4)
    log = log.with_columns(
        user=pl.when(is_discovery).then(pl.lit("user-12")).otherwise("user"),
        item=pl.col("item").replace(largest[-1], "item-34"),
    )
    log.write_csv(folder / "events.csv")
    log.write_ndjson(folder / "events.jsonl")
    log.write_parquet(folder / "events.parquet")
    log.with_columns(rating=np.random.default_rng(0).integers(3, 6, len(log))).write_csv(folder / "ratings.csv")
    winners = log.group_by("item").agg(pl.len(), date=pl.col("timestamp").median()).top_k(40, by=["len", "item"])
    winners.select("item", pl.from_epoch(pl.col("date").cast(pl.Int64)).dt.date()).write_csv(folder / "awards.csv")
    shutil.copytree(ROOT / "configs", folder / "configs")
    return folder


@functools.cache
def stocked(kafka, samples):
    for topic in ("events", "alerts", "awards", "rejects"):
        kafka.broker.create_topic(topic)
    kafka.send("events", (samples / "events.jsonl").read_bytes().splitlines())
    return kafka.address


@pytest.fixture
def folder(samples, tmp_path, monkeypatch):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    for name in [name for name in os.environ if name.startswith("FIRSTLIGHT_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, samples, folder, request):
    examples = examples_in(page)
    needs_kafka = any(re.search(f"{BROKER}|configs/kafka", each.text) and each.mark != "manual" for each in examples)
    with Reader(stocked(request.getfixturevalue("real_kafka"), samples) if needs_kafka else None) as reader:
        for example in examples:
            reader.follow(example)


@pytest.mark.parametrize(
    ("language", "mark", "text"),
    [
        ("sh", "", "false | true\ntrue"),
        ("sh", "", "echo broker.example:9092"),
        ("sh", "background", "false"),
        ("sh", "manual", "firstlight replay log.csv --out out --no-such-flag"),
        ("pycon", "", ">>> 1 + 1\n3\n"),
        ("bash", "", "true"),
    ],
)
def test_a_wrong_or_untested_example_is_caught(folder, language, mark, text):
    with pytest.raises((AssertionError, click.UsageError)), Reader() as reader:
        reader.follow(Example("here", language, mark, text))

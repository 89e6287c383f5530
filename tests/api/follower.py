"""What another process of a test's cluster runs: its dataflow, and the tests' own questions."""

import gc
from types import FunctionType, ModuleType

import numpy as np
import polars as pl

from firstlight.config import sections
from firstlight.config.settings import Settings
from firstlight.jobs.assembly import build_engine
from firstlight.state.ids.interner import Interner
from firstlight.stream.runtime.dataflow import run_dataflow
from firstlight.stream.runtime.settings import WorkerSettings


def follow(values):
    settings = Settings(sections.REPLAY, values)
    run_dataflow(build_engine(settings, live=True), None, settings[WorkerSettings])


def raising(shard):
    return shard.number / 0


def ids_held(shard):
    return {"catalog": _texts_in(shard.catalog), "shard": _texts_in((shard.items, shard.users))}


def _texts_in(root):
    """In every interner and table that can be reached, whatever its owner calls it."""
    texts, seen, unseen = set(), set(), [root]
    while unseen:
        if id(each := unseen.pop()) in seen or isinstance(each, type | ModuleType | FunctionType):
            continue
        seen.add(id(each))
        if isinstance(each, Interner):
            texts.update(each.texts(np.flatnonzero(each.store.places[: len(each)])).to_list())
        elif isinstance(each, pl.DataFrame | pl.Series):
            texts.update(text for column in pl.DataFrame(each).select(pl.col(pl.String)) for text in column)
        else:
            unseen += gc.get_referents(each)
    return texts

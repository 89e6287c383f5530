"""--query: SQL over each batch of records, before the mapping."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .batch import FIELD, LOOSE_TYPES, Batch, Column, Mapping, series
from .changes import with_both_rows
from .ids import as_text
from .mapping import Wanted


@dataclass(frozen=True)
class _Fields(Wanted):
    """The names that a query uses, by their lower case. `optional` are its own, and `types` is given if it has `*`."""

    def find_in(self, *choices: Sequence[str]) -> Mapping:
        known = {name.casefold(): name for name in (*self.folders, *with_both_rows(choices[-1])) if name}
        # The start of a path may be a map.
        names = [known[key] for key in known if self.types or any(f"{at}.".startswith(f"{key}.") for at in self.given)]
        if choices[1:]:  # JSON, whose later records may have more fields
            names += [name for key, name in self.given.items() if name and not (key in known or name in self.optional)]
        return {FIELD + name: name for name in names or choices[-1][:1]}


class Query:
    """Give a reader `fields` to look for, and `run` each of its batches."""

    def __init__(self, sql: str, wanted: Wanted) -> None:
        from .sql import Select  # slow to import

        self._wanted, self._select = wanted, (select := Select(sql))
        self._bound: dict[tuple[str, ...], tuple[str | None, dict[str, str], Mapping]] = {}
        paths: dict[str, str | None] = {path.casefold(): path for path in select.paths}
        self.fields = _Fields(paths, select.own, wanted.types if select.has_star else None)

    def run(self, batch: Batch) -> tuple[Mapping, Batch]:
        """The batch has a row for each result, and one for each record that is rejected."""
        inputs = {role.removeprefix(FIELD): each for role, each in batch.columns.items() if role.startswith(FIELD)}
        if tuple(inputs) not in self._bound:
            sql, names, renamed = self._select.bind(_as_sql_sees(inputs, batch))
            # What the query names itself comes before what `*` brings along.
            mapping = self._wanted.find_in([name for name in names if name in renamed or name not in inputs], names)
            self._bound[tuple(inputs)] = sql, renamed, {role: name for role, name in mapping.items() if name in names}
        sql, renamed, mapping = self._bound[tuple(inputs)]
        rows = np.arange(batch.faults.size)
        origins, results = self._select.run(sql, _as_sql_sees(inputs, batch), batch.faults) if sql else (rows, {})

        filtered = 0
        if not (is_one_each := np.array_equal(origins, rows)):
            missing = batch.filled(np.flatnonzero(np.bincount(origins, minlength=len(rows)) == 0))
            rejected = missing[batch.faults.mask()[missing]]
            order = np.argsort(origins := np.append(origins, rejected), kind="stable")
            results = {name: each.extend_constant(None, len(rejected))[order] for name, each in results.items()}
            filtered, origins = len(missing) - len(rejected), origins[order]

        def taken(column: Column) -> Column:
            return column if is_one_each else series(column).gather(origins)

        columns = {
            role: taken(inputs[renamed[name]]) if name in renamed else results[name] for role, name in mapping.items()
        }
        rare_types = (taken(batch.columns[role]) for role in LOOSE_TYPES if role in batch.columns)
        columns |= zip([role for role in LOOSE_TYPES if role not in columns], rare_types, strict=False)
        return dict(mapping), batch.take(origins, columns, filtered)


def _as_sql_sees(inputs: dict[str, Column], batch: Batch) -> dict[str, Column]:
    """Values from a format with lines are text, since the types of JSON's fields may differ from batch to batch."""
    if not batch.is_text:
        return inputs
    return {name: as_text(series(column), FIELD, batch.faults) for name, column in inputs.items()}

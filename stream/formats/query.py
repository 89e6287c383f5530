"""--query: DuckDB's SQL over each batch of records, before the mapping."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ...state.errors import FirstlightError
from . import limits
from .batch import FIELD, LOOSE_TYPES, Batch, Column, Faults, Mapping, Role, series
from .mapping import Wanted

_ROW = "@row"
_SANDBOX = """SET TimeZone = 'UTC'; SET memory_limit = '1GB'; SET temp_directory = ''; SET threads = 1;
    SET python_enable_replacements = false; SET autoinstall_known_extensions = false;
    SET autoload_known_extensions = false; SET enable_external_access = false; SET lock_configuration = true"""
_OF_MANY_RECORDS = ("modifiers", "group_expressions", "having", "qualify", "sample")


@dataclass(frozen=True)
class _Fields(Wanted):
    """The fields that a query may name, in any letter case. `optional` are those that it also defines."""

    has_star: bool = False

    def find_in(self, *choices: Sequence[str]) -> Mapping:
        known = {name.casefold(): name for name in (*self.folders, *choices[-1]) if name}
        # The start of a path may be a map. JSON, which has several lists of names, may show a field only later.
        named = [name for key, name in known.items() if any(f"{path}.".startswith(f"{key}.") for path in self.given)]
        unseen = [name for key, name in self.given.items() if name and key not in (*known, *self.optional)]
        names = [*(known.values() if self.has_star else named), *(unseen if choices[1:] else ())]
        return {FIELD + name: name for name in names}


class Query:
    """Give a reader `fields` to look for, and `run` each of its batches."""

    def __init__(self, sql: str, wanted: Wanted) -> None:
        import duckdb  # slow to import

        self._wanted, self._duckdb, self._database = wanted, duckdb, duckdb.connect()
        self._database.execute(_SANDBOX)
        self._tree = self._call("json_serialize_sql", sql)
        self._compiled: dict[tuple[str, ...], tuple[str, dict[str, str], list[str]]] = {}
        if (tree := json.loads(self._tree))["error"]:
            raise FirstlightError(f"--query: {tree['error_message']}")
        nodes = list(_nodes(tree))
        tables = [node for node in nodes if node.get("type") == "BASE_TABLE"]
        select = tree["statements"][0]["node"] if len(tree["statements"]) == 1 else {}
        is_nested = any(node.get("type") == "SUBQUERY" for node in _nodes(select.get("from_table")))
        if (
            select.get("type") != "SELECT_NODE"
            or is_nested
            or [table["table_name"].lower() for table in tables] != ["events"]
        ):
            raise FirstlightError("--query must be one SELECT that reads FROM events, and no other table")
        is_windowed = any(node.get("class") == "WINDOW" for node in nodes)
        if is_windowed or any(map(select.get, _OF_MANY_RECORDS)) or select["aggregate_handling"] != "STANDARD_HANDLING":
            raise FirstlightError("--query sees one record at a time, so it cannot group, order, limit or use DISTINCT")
        self._table = tables[0]["alias"] or "events"
        paths = {self._path(node) for node in nodes if node.get("class") == "COLUMN_REF"}
        own = {name for node in nodes for name in (node.get("alias"), *node.get("column_name_alias", ())) if name}
        own -= {
            path for item in select["select_list"] for path in map(self._path, _nodes(item)) if path == item["alias"]
        }
        defined = [path.casefold() for path in paths if path.split(".")[0] in own or path.startswith("current_")]
        has_star = any(node.get("class") == "STAR" for node in nodes)
        given: dict[Role, str | None] = {path.casefold(): path for path in sorted(paths)}
        self.fields = _Fields(given, defined, wanted.types if has_star else None, has_star=has_star)

    def run(self, batch: Batch) -> tuple[Mapping, Batch]:
        """The batch has a row for each result, and one for each record that is rejected already."""
        inputs = {role.removeprefix(FIELD): each for role, each in batch.columns.items() if role.startswith(FIELD)}
        rows, faults = np.arange(batch.faults.size), batch.faults
        table = pa.table(
            {name: _to_arrow(column) for name, column in inputs.items()} | {_ROW: _to_arrow(pl.Series(rows))}
        )
        try:
            self._database.register("events", table)
            sql, copied, names = self._compile(tuple(inputs))
            result = pa.concat_tables(self._results(sql, table, faults, iter(range(limits.QUERY_RETRIES))))
        except self._duckdb.Error as error:
            raise FirstlightError(f"--query: {_first_line(error)}") from None
        # What the query names itself comes before what `*` brings along.
        mapping = self._wanted.find_in([name for name in names if name not in inputs or name in copied], names)

        origins = series(result[_ROW].combine_chunks()).to_numpy()
        missing = np.flatnonzero(np.bincount(origins, minlength=len(rows)) == 0)
        missing = missing[~batch.blank(missing)] if batch.blank and len(missing) else missing
        rejected = missing[faults.mask()[missing]]
        order = np.argsort(origins := np.append(origins, rejected), kind="stable")
        origins, places = origins[order], pl.Series(order).set(pl.Series(order >= result.num_rows), None)
        same_rows = np.array_equal(origins, rows)

        def copy(column: Column) -> Column:
            return column if same_rows else series(column).gather(origins)

        columns = {
            role: copy(inputs[copied[name]]) if name in copied else series(result[name].combine_chunks()).gather(places)
            for role, name in mapping.items()
            if name in names
        }
        rare_types = (copy(batch.columns[role]) for role in LOOSE_TYPES if role in batch.columns)
        columns |= zip([role for role in LOOSE_TYPES if role not in columns], rare_types, strict=False)
        return mapping, batch.take(origins, columns, len(missing) - len(rejected))

    def _compile(self, inputs: tuple[str, ...]) -> tuple[str, dict[str, str], list[str]]:
        """The SQL to run, the input of each column that is only renamed and so bypasses it, and all names."""
        if inputs not in self._compiled:
            tree, known = json.loads(self._tree), {name.casefold(): name for name in inputs}
            items, copied = tree["statements"][0]["node"]["select_list"], dict[str, str]()
            for node in _nodes(tree):
                if name := known.get(self._path(node).casefold()):
                    node["column_names"] = [name]
                    copied |= {node["alias"] or name: name} if any(node is item for item in items) else {}
            items.append({"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": f"{_ROW}.", "column_names": [_ROW]})
            sql = self._call("json_deserialize_sql", json.dumps(tree))
            names = [name for name in self._database.sql(sql).columns if not name.startswith(_ROW)]
            quoted = "".join(', "{}"'.format(name.replace('"', '""')) for name in names if name not in copied)
            self._compiled[inputs] = f'SELECT "{_ROW}." AS "{_ROW}"{quoted} FROM ({sql})', copied, names
        return self._compiled[inputs]

    def _results(self, sql: str, table: pa.Table, faults: Faults, retries: Iterator[int]) -> Iterator[pa.Table]:
        """If a value fails the query, halves the table until its record can be rejected alone."""
        try:
            self._database.register("events", table)
            yield self._database.sql(sql).to_arrow_table()
        except (self._duckdb.DataError, self._duckdb.InvalidInputException) as error:
            if next(retries, None) is None or not table.num_rows:
                raise FirstlightError(
                    f"--query fails on many records, for which try() gives NULL: {_first_line(error)}"
                ) from None
            if table.num_rows == 1:
                faults.add(
                    [table[_ROW][0].as_py()], "--query: " + re.sub("'.*'|\".*\"|[0-9]+", "...", _first_line(error))
                )
            half = table.num_rows // 2
            for part in (table.slice(0, half), table.slice(half)) if half else (table.slice(0, 0),):
                yield from self._results(sql, part, faults, retries)

    def _call(self, function: str, text: str) -> str:
        return str(self._database.sql(f"SELECT {function}({self._duckdb.ConstantExpression(text)})").fetchall()[0][0])

    def _path(self, node: dict[str, Any]) -> str:
        return ".".join(node.get("column_names", ())).removeprefix(f"{self._table}.")


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(child)


def _to_arrow(column: Column) -> pa.Array:
    return column.to_arrow(compat_level=pl.CompatLevel.newest()) if isinstance(column, pl.Series) else column


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]

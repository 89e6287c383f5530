"""The SELECT of a --query, as DuckDB parses and runs it, with no access to files or the network."""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from . import limits
from .batch import Column, Faults, series

_ROW = "@row"
"""The column, added to the input and to the result, that tells each result's record."""

_SANDBOX = """SET TimeZone = 'UTC'; SET memory_limit = '1GB'; SET temp_directory = ''; SET threads = 1;
    SET python_enable_replacements = false; SET autoinstall_known_extensions = false;
    SET autoload_known_extensions = false; SET enable_external_access = false; SET lock_configuration = true"""


class Select:
    def __init__(self, sql: str) -> None:
        self._database = duckdb.connect().execute(_SANDBOX)
        self._tree = self._call("json_serialize_sql", sql)
        select = _checked(json.loads(self._tree))
        self._table = _of_type("BASE_TABLE", select)[0]["alias"] or "events"
        self.has_star = bool(_of_type("STAR", select))
        self.paths = sorted(set(map(self._path, _of_type("COLUMN_REF", select))))
        """The names that it uses, with their dots."""
        defined = {name for node in _nodes(select) for name in (node.get("alias"), *node.get("column_name_alias", ()))}
        for function in _of_type("LAMBDA", select):
            if function["syntax_type"] == "LAMBDA_KEYWORD":  # not JSON's `->`
                defined.update(map(self._path, _nodes(function["lhs"])))
        for item in select["select_list"]:  # `user.id AS user` reads a field
            defined -= {self._path(node).split(".")[0] for node in _nodes(item)} & {item["alias"]}
        self.own = [path for path in self.paths if path.split(".")[0] in defined or path.startswith("current_")]
        """Those of them that it defines itself."""

    def bind(self, columns: dict[str, Column]) -> tuple[str | None, list[str], dict[str, str]]:
        """The SQL for such columns, the names of its results, and the source of those that it only renames.

        These are left out of the SQL, which spares their conversion and keeps a Parquet file's dictionaries.
        If nothing else is left to do, there is no SQL.
        """
        tree, known = json.loads(self._tree), {name.casefold(): name for name in columns}
        select = tree["statements"][0]["node"]
        items, renamed = select["select_list"], dict[str, str]()
        for node in _of_type("COLUMN_REF", tree):
            if name := known.get(self._path(node).casefold()):
                node["column_names"] = [name]  # `a.b` is one column
                if node in items:
                    renamed[node["alias"] or name] = name
        items.insert(0, {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [_ROW]})
        try:
            sql = self._call("json_deserialize_sql", json.dumps(tree))
            names = [
                name for name in self._database.register("events", _table(columns)).sql(sql).columns if name != _ROW
            ]
        except duckdb.Error as error:
            raise FirstlightError(_message(error)) from None
        if renamed.keys() >= {*names} and not select["where_clause"] and select["from_table"]["type"] == "BASE_TABLE":
            return None, names, renamed
        computed = ('"{}"'.format(name.replace('"', '""')) for name in (_ROW, *names) if name not in renamed)
        return f"SELECT {', '.join(computed)} FROM ({sql})", names, renamed

    def run(self, sql: str, columns: dict[str, Column], faults: Faults) -> tuple[Array, dict[str, pl.Series]]:
        """The row that each result comes from, and the results.

        If a value fails the query, the rows are halved until its record can be rejected alone.
        """
        results, parts, failures = [], [_table(columns)], 0
        while parts:
            part = parts.pop()
            try:
                results.append(self._database.register("events", part).sql(sql).to_arrow_table())
            except (duckdb.DataError, duckdb.InvalidInputException) as error:
                if (failures := failures + 1) > limits.QUERY_FAILURES or not part.num_rows:
                    raise FirstlightError(f"{_message(error)}; try() gives NULL in place of an error") from None
                if half := part.num_rows // 2:
                    parts += [part.slice(half), part.slice(0, half)]
                else:  # without the value, so that such rejects share a reason
                    faults.add(part[_ROW].to_pylist(), re.sub("'.*'|\".*\"|[0-9]+", "...", _message(error)))
                    parts.append(part.slice(0, 0))
            except duckdb.Error as error:
                raise FirstlightError(_message(error)) from None
        table = pa.concat_tables(results)
        found = {name: series(column.combine_chunks()) for name, column in zip(table.schema.names, table, strict=True)}
        return found.pop(_ROW).to_numpy(), found

    def _call(self, function: str, text: str) -> str:
        return str(self._database.sql(f"SELECT {function}({duckdb.ConstantExpression(text)})").fetchall()[0][0])

    def _path(self, node: dict[str, Any]) -> str:
        return ".".join(node.get("column_names", ())).removeprefix(f"{self._table}.")


def _table(columns: dict[str, Column]) -> pa.Table:
    columns = columns | {_ROW: pl.Series(np.arange(len(next(iter(columns.values()), ()))))}
    newest = pl.CompatLevel.newest()
    return pa.table(
        {
            name: each.to_arrow(compat_level=newest) if isinstance(each, pl.Series) else each
            for name, each in columns.items()
        }
    )


def _checked(tree: dict[str, Any]) -> dict[str, Any]:
    """The one SELECT, which must give the same results wherever the records are cut into batches."""
    if tree["error"]:
        raise FirstlightError(f"--query: {tree['error_message']}")
    select: dict[str, Any] = tree["statements"][0]["node"] if len(tree["statements"]) == 1 else {}
    tables = [node["table_name"].lower() for node in _of_type("BASE_TABLE", select)]
    if select.get("type") != "SELECT_NODE" or tables != ["events"] or _of_type("SUBQUERY", select["from_table"]):
        raise FirstlightError("--query must be one SELECT that reads FROM events, and no other table")
    clauses = map(select.get, ("modifiers", "group_expressions", "having", "qualify", "sample"))
    has_window = any(node.get("class") == "WINDOW" for node in _nodes(select))
    if any(clauses) or has_window or select["aggregate_handling"] != "STANDARD_HANDLING":
        raise FirstlightError("--query sees one record at a time, so it cannot group, order, limit or use DISTINCT")
    return select


def _of_type(kind: str, tree: Any) -> list[dict[str, Any]]:
    return [node for node in _nodes(tree) if node.get("type") == kind]


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    for child in tree if isinstance(tree, list) else ():
        yield from _nodes(child)


def _message(error: Exception) -> str:
    return "--query: " + str(error).partition("\n")[0][:300]

"""Statements written once and rendered for each database and driver.

Parameters are `:name`. Where the databases differ, a statement uses one of these:

    {now}                    the store's clock, as Unix time
    {any name}               "is one of" the strings in a list parameter
    {rows a:text b:bigint}   the tuples in the parameter `rows`, as table `r`; `r.n` counts them
    {each name}              the strings in a list parameter, as table `name` with the column `value`
    {among}(SELECT ..){end}  "is one of", with the subquery run first and only once per outer row
    {is r.a}                 "equals", in a form that leaves the planner only an index lookup per row
    {state}                  a job's status, in a form that cannot draw the planner to a partial index
    {random}                 a random number
    {postgres ...}           text that only PostgreSQL needs, such as row locks
"""

import re
from collections.abc import Callable, Generator, Sequence
from typing import Any, Literal

import msgspec

from taskmill._stores.url import Dialect

Row = Sequence[Any]
Style = Literal["sqlite", "dollar", "percent"]
type Query = tuple[Sql, dict[str, Any]]
type Procedure[T] = Generator[Query, Sequence[Row], T]

_MACRO = re.compile(r"\{(\w+) ?([^{}]*)\}")
_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]\w*)")
_to_json = msgspec.json.Encoder().encode


class Sql:
    """A statement. Calling it with its parameters gives a query for a procedure to yield."""

    def __init__(self, text: str, *, sqlite: str | None = None) -> None:
        self._texts: dict[Dialect, str] = {"postgres": text, "sqlite": sqlite or text}
        self._rendered: dict[Style, tuple[str, list[str]]] = {}

    def __call__(self, **parameters: Any) -> Query:
        return self, parameters

    def bind(self, style: Style, parameters: dict[str, Any], now: float = 0.0) -> tuple[str, Any]:
        """The text and values to give a driver. `now` is for SQLite, whose own clock is too coarse."""
        text, names = self._rendered.get(style) or self._render(style)
        if style == "sqlite":
            values = [now if name == "now" else parameters[name] for name in names]
            return text, [_to_json(value).decode() if type(value) is list else value for value in values]
        if "rows" in parameters:
            columns = zip(*parameters["rows"], strict=True)
            parameters = parameters | {f"rows_{index}": list(column) for index, column in enumerate(columns)}
        if style == "percent":
            return text, {name: parameters[name] for name in names}
        return text, [parameters[name] for name in names]

    def _render(self, style: Style) -> tuple[str, list[str]]:
        dialect: Dialect = "sqlite" if style == "sqlite" else "postgres"
        macros = _SQLITE if dialect == "sqlite" else _POSTGRES
        text = _MACRO.sub(lambda found: macros[found[1]](found[2]), self._texts[dialect])
        names = list(dict.fromkeys(_PARAMETER.findall(text)))
        if style == "percent":
            text = _PARAMETER.sub(r"%(\1)s", text.replace("%", "%%"))
        else:
            mark = "?" if style == "sqlite" else "$"
            text = _PARAMETER.sub(lambda found: f"{mark}{names.index(found[1]) + 1}", text)
        self._rendered[style] = text, names
        return text, names


def one(query: Query) -> Procedure[Sequence[Row]]:
    """The procedure of a single query."""
    return (yield query)


def drive[T](procedure: Procedure[T], execute: Callable[[Query], Sequence[Row]]) -> T:
    """Run a procedure on a synchronous connection."""
    try:
        query = next(procedure)
        while True:
            query = procedure.send(execute(query))
    except StopIteration as finished:
        result: T = finished.value
        return result


async def drive_async[T](procedure: Procedure[T], execute: Callable[[Query], Any]) -> T:
    try:
        query = next(procedure)
        while True:
            query = procedure.send(await execute(query))
    except StopIteration as finished:
        result: T = finished.value
        return result


def _columns(spec: str) -> list[tuple[int, str, str]]:
    return [(index, *column.partition(":")[::2]) for index, column in enumerate(spec.split())]


def _postgres_rows(spec: str) -> str:
    arrays = ", ".join(f"CAST(:rows_{index} AS {kind}[])" for index, _, kind in _columns(spec))
    names = ", ".join(name for _, name, _ in _columns(spec))
    return f"unnest({arrays}) WITH ORDINALITY AS r({names}, n)"


def _sqlite_rows(spec: str) -> str:
    # One JSON document, because executemany would give up the GIL and wait for it again on every row.
    fields = ", ".join(f"json_extract(value, '$[{index}]') AS {name}" for index, name, _ in _columns(spec))
    return f"(SELECT {fields}, key + 1 AS n FROM json_each(:rows)) AS r"


_POSTGRES: dict[str, Callable[[str], str]] = {
    "now": lambda _: "(SELECT date_part('epoch', statement_timestamp()))",
    "any": lambda name: f"= ANY(CAST(:{name} AS text[]))",
    "rows": _postgres_rows,
    "each": lambda name: f"unnest(CAST(:{name} AS text[])) AS {name}(value)",
    "among": lambda _: "= ANY(ARRAY",
    "end": lambda _: ")",
    "is": lambda value: f"= ANY(ARRAY[{value}])",
    "state": lambda _: "(status || '')",
    "random": lambda _: "random()",
    "postgres": lambda text: text,
}
_SQLITE: dict[str, Callable[[str], str]] = _POSTGRES | {
    "now": lambda _: ":now",
    "any": lambda name: f"IN (SELECT value FROM json_each(:{name}))",
    "rows": _sqlite_rows,
    "each": lambda name: f"json_each(:{name}) AS {name}",
    "among": lambda _: "IN ",
    "end": lambda _: "",
    "is": lambda value: f"= {value}",
    "postgres": lambda _: "",
}

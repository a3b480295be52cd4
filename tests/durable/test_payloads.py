import collections
import dataclasses
import enum
import math
import sys
import types
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypedDict
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmill import DurableQueue, JobFailed, Worker, task
from taskmill._durable.codec import codec_of
from tests.durable.sample_tasks import echo, run_sql, stored_ids, worker

UNANNOTATED = object()


class Colour(enum.StrEnum):
    RED = "red"


class Size(enum.IntEnum):
    LARGE = 3


@dataclasses.dataclass
class Line:
    price: Decimal
    colour: Colour = Colour.RED


@dataclasses.dataclass
class DiscountedLine(Line):
    discount: int = 5


class Customer(pydantic.BaseModel):
    name: str = pydantic.Field(alias="fullName")
    joined: date = date(2020, 1, 2)
    score: float = 0.0


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr


@dataclasses.dataclass
class Order:
    customer: Customer
    lines: list[Line]


class Point(NamedTuple):
    x: int
    y: int


class Entry(TypedDict):
    day: date


class Parcel(msgspec.Struct):
    weight: float


CUSTOMER = Customer(fullName="A")
KEPT = [
    (UNANNOTATED, {"a": [1, 2.5, None, True, "x"]}),
    (str, "nul \0, quote ' \" \\u0000, \N{PILE OF POO}"),
    (int, -(10**40)),
    (UNANNOTATED, [2**64 + 1]),
    (float, 1e308),
    (float, -0.0),
    (bytes, b"\0\xff"),
    (Decimal, Decimal("1.10")),
    (uuid.UUID, uuid.UUID(int=7)),
    (datetime, datetime(2024, 5, 6, 7, 8, 9, 10, UTC)),
    (datetime, datetime(2024, 5, 6)),
    (timedelta, timedelta(days=-1, microseconds=1)),
    (Colour, Colour.RED),
    (Size | None, Size.LARGE),
    (Literal["a", "b"], "b"),
    (Path, Path("a/b")),
    (tuple[int, ...], (1, 2)),
    (frozenset[int], frozenset({1})),
    (dict[int, uuid.UUID], {1: uuid.UUID(int=1)}),
    (Point, Point(1, 2)),
    (Entry, {"day": date(2024, 1, 1)}),
    (Parcel, Parcel(1.5)),
    (Line, Line(Decimal(2))),
    (Customer, CUSTOMER),
    (list[Customer] | None, [CUSTOMER]),
    (Order, Order(CUSTOMER, [Line(Decimal(2))])),
    ("list[Line]", [Line(Decimal(2))]),
    (list["Line"], [Line(Decimal(2))]),
    ("OnlyForTypeCheckers", {"plain": 1}),
]
LOOP = []
LOOP.append(LOOP)
REFUSED = [
    (UNANNOTATED, (1, 2), "tuple .* as a list; annotate it"),
    (UNANNOTATED, {1: "a"}, "int 1 .* as a str"),
    (UNANNOTATED, [uuid.UUID(int=1)], "UUID .* as a str"),
    (UNANNOTATED, Colour.RED, "Colour .* as a str"),
    (UNANNOTATED, b"a", "bytes .* as a str"),
    (UNANNOTATED, CUSTOMER, "Customer .* as a dict"),
    (UNANNOTATED, object(), "object has no JSON form"),
    (UNANNOTATED, LOOP, "contains itself"),
    (UNANNOTATED, [math.nan], "JSON has no nan$"),
    (dict[str, Any], {"a": {"b": (1,)}}, "tuple"),
    (dict[str, int], collections.Counter("a"), "Counter"),
    (list[float], [1.0, math.nan], "JSON has no nan"),
    (float, math.inf, "JSON has no inf"),
    (float | None, -math.inf, "JSON has no -inf"),
    (Parcel, Parcel(math.inf), "JSON has no inf"),
    (Customer, Customer(fullName="A", score=math.inf), "JSON has no inf"),
    (str, "\udc80", "surrogate"),
    (int, "1", "does not fit its annotation"),
    (int, True, "does not fit its annotation"),
    (Annotated[int, msgspec.Meta(gt=0)], 0, "does not fit its annotation"),
    (Line, DiscountedLine(Decimal(1)), "DiscountedLine .* as a Line"),
    (Customer, {"fullName": "A"}, "dict .* as a Customer"),
    (Login, Login(password="hunter2"), "would come back as"),
    (str | uuid.UUID, uuid.UUID(int=1), "its annotation cannot be used .*union"),
    ("OnlyForTypeCheckers", Line(Decimal(1)), "its annotation cannot be used .*OnlyForTypeCheckers"),
]


def identity_task(annotation, name="identity", received=None):
    async def identity(value):
        received.append(value)
        return value

    if annotation is not UNANNOTATED:
        identity.__annotations__ = {"value": annotation, "return": annotation}
    return task(name=name)(identity)


def round_trip(fn, *args, **kwargs):
    codec = codec_of(fn)
    return codec.decode_call(codec.encode_call(args, kwargs, 1 << 20))


@pytest.mark.parametrize("unfinished", [["pydantic"], ["pydantic", "pydantic.main"]], ids=" and ".join)
def test_values_are_stored_while_another_thread_is_importing_pydantic(monkeypatch, unfinished):
    for name in unfinished:
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))

    @task
    def call(price: Decimal) -> None: ...

    assert round_trip(call, Decimal(1)) == ((Decimal(1),), None)


async def test_arguments_and_results_come_back_as_they_went_in(store_url):
    received, values = [], [value for _, value in KEPT]
    tasks = [identity_task(annotation, f"identity{n}", received) for n, (annotation, _) in enumerate(KEPT)]
    async with DurableQueue(store_url) as queue:
        futures = [await queue.submit(fn, value) for fn, value in zip(tasks, values, strict=True)]
        await Worker(store_url, tasks=tasks).drain()
        assert [repr(await future) for future in futures] == list(map(repr, values))
    assert sorted(map(repr, received)) == sorted(map(repr, values))


@pytest.mark.parametrize(("annotation", "value", "reason"), REFUSED, ids=range(len(REFUSED)))
def test_a_value_that_would_change_is_refused_by_name(annotation, value, reason):
    with pytest.raises(TypeError, match=f"argument 'value' of identity cannot be stored: .*{reason}") as caught:
        round_trip(identity_task(annotation), value)
    assert "hunter2" not in str(caught.value)


def test_an_integer_too_long_to_read_back_is_refused():
    for digits in (4299, 4300, 4301):
        for number in (10 ** (digits - 1), -(10 ** (digits - 1))):
            try:
                payload = codec_of(echo).encode_call((number,), None, 1 << 20)
            except TypeError:
                assert digits >= 4300
            else:
                assert codec_of(echo).decode_call(payload) == ((number,), None)


def test_a_time_keeps_its_offset_and_an_int_may_stand_for_a_float():
    summer = datetime(2024, 7, 1, tzinfo=ZoneInfo("Europe/Paris"))
    repeated_hour = datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
    for moment in (summer, repeated_hour):
        assert round_trip(identity_task(datetime), moment)[0][0].isoformat() == moment.isoformat()
    assert repr(round_trip(identity_task(float), 1)) == "((1.0,), None)"


def test_every_kind_of_parameter_uses_its_annotation():
    @task
    def call(first: date, /, *sizes: Size, price: Decimal = Decimal(0), **blobs: bytes): ...

    arguments = (date(2024, 1, 1), Size.LARGE), {"first": b"x", "price": Decimal(1)}
    assert repr(round_trip(call, *arguments[0], **arguments[1])) == repr(arguments)
    with pytest.raises(TypeError, match="argument 'photo'"):
        round_trip(call, date(2024, 1, 1), photo=5)


@pytest.mark.parametrize("unknown", ["Unknown", "'Unknown'"])
def test_a_name_that_only_type_checkers_know_spoils_no_other_annotation(unknown):
    scope = {"Line": Line, "__name__": "lazy"}
    exec(f"def call(first: {unknown}, line: Line, rest: list[{unknown}]) -> {unknown}: ...", scope)
    assert round_trip(task(scope["call"]), 1, Line(Decimal(1)), [2]) == ((1, Line(Decimal(1)), [2]), None)


@settings(deadline=None, max_examples=150, database=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(max_size=2) | st.uuids(),
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner),
        max_leaves=5,
    )
)
def test_any_value_is_either_refused_or_unchanged(value):
    try:
        payload = codec_of(echo).encode_call((value,), None, 1 << 20)
    except TypeError:
        return
    assert repr(codec_of(echo).decode_call(payload)) == repr(((value,), None))


async def test_the_size_limit_counts_bytes_and_names_the_largest_argument(store_url):
    @task
    def pair(small: str, large: str): ...

    async with DurableQueue(store_url) as queue:
        with pytest.raises(ValueError, match=r"argument 'value' .* over the limit of 1,048,576"):
            await queue.submit(echo, "é" * 600_000)
        with pytest.raises(ValueError, match=r"argument 'large' .* with the others"):
            await queue.submit(pair, "x" * 500_000, "x" * 600_000)
        assert stored_ids(store_url) == []
        async with worker(store_url):
            assert await (await queue.submit(echo, "x" * 1_000_000)) == "x" * 1_000_000


async def test_a_result_that_would_change_fails_its_job_without_a_retry(store_url):
    @task(retries=3, backoff=0)
    async def pair():
        return 1, 2

    async with DurableQueue(store_url) as queue, worker(store_url, pair):
        future = await queue.submit(pair)
        with pytest.raises(JobFailed, match=r"the result of .*pair cannot be stored"):
            await future
        assert future.info().attempts == 1


async def test_a_result_is_plain_json_unless_the_task_is_given(sqlite_url):
    fn = identity_task(Line, received=[])
    async with DurableQueue(sqlite_url) as queue, worker(sqlite_url, fn):
        future = await queue.submit("identity", {"price": "2", "colour": "red"})
        assert await future == {"price": "2", "colour": "red"}
        assert await (await queue.get(future.id, fn)) == Line(Decimal(2))


@pytest.mark.parametrize("by_name", [False, True])
async def test_a_large_payload_is_stored_once_and_pruned_with_its_job(store_url, by_name):
    text = "é" * 20_000
    async with DurableQueue(store_url) as queue:
        keyed = queue.options(key=lambda value: value[:1])
        futures = await keyed.submit_many("echo" if by_name else echo, [text, "small", text])
        assert (await queue.details(futures[0].id)).args == [text]
        async with worker(store_url):
            assert [await future for future in futures] == [text, "small", text]
        assert len(run_sql(store_url, "SELECT 1 FROM taskmill_payloads")) == 1
        while await queue.prune(older_than=0):
            pass
    assert (stored_ids(store_url), run_sql(store_url, "SELECT 1 FROM taskmill_payloads")) == ([], [])

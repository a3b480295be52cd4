"""The arguments of jobs, and what a job does with its argument. Job `i` returns `i`."""

import random
from collections.abc import Callable
from typing import NamedTuple


class Load(NamedTuple):
    kind: type = int
    make: Callable = int
    number_of: Callable = int
    fail_every: int = 0


def tiny():
    return Load()


def failing():
    return Load(fail_every=5)


def large():
    text = random.Random(1).randbytes(50_000).hex()  # random, or PostgreSQL would compress it to nothing
    return Load(str, lambda number: f"{number:08}{text}", lambda item: int(item[:8]))


def models():
    from datetime import UTC, datetime
    from decimal import Decimal
    from uuid import uuid4

    from benchmarks.stored.models import Line, Order

    lines = [Line(product=f"item-{place}", quantity=place, price=Decimal("9.99")) for place in range(3)]
    return Load(
        Order,
        lambda number: Order(number=number, customer=uuid4(), placed_at=datetime.now(UTC), lines=lines),
        lambda order: order.number,
    )


LOADS = {"tiny": tiny, "100 KB payloads": large, "Pydantic arguments": models, "20% failures": failing}

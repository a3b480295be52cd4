"""A Pydantic argument of an everyday size."""

from datetime import datetime
from decimal import Decimal
from uuid import UUID

from pydantic import BaseModel


class Line(BaseModel):
    product: str
    quantity: int
    price: Decimal


class Order(BaseModel):
    number: int
    customer: UUID
    placed_at: datetime
    lines: list[Line]

"""The shop's tables. They share a database with the jobs, so that one transaction can write to both."""

import contextlib
import os
from collections.abc import AsyncIterator

from sqlalchemy import ForeignKey, make_url
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str] = mapped_column(index=True)
    cents: Mapped[int]


class Award(Base):
    """Nothing in this table forbids a second award for an order. The job sees to that."""

    __tablename__ = "awards"
    id: Mapped[int] = mapped_column(primary_key=True)
    order_id: Mapped[int] = mapped_column(ForeignKey(Order.id), index=True)
    points: Mapped[int]


@contextlib.asynccontextmanager
async def connect() -> AsyncIterator[AsyncEngine]:
    url = make_url(os.environ["TASKMILL_STORE"])
    driver = "sqlite+aiosqlite" if url.get_backend_name() == "sqlite" else "postgresql+asyncpg"
    engine = create_async_engine(url.set(drivername=driver))
    try:
        yield engine
    finally:
        await engine.dispose()

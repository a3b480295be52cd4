"""The shop's web app. It submits jobs and reads their state, but runs none."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Path, Request
from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import async_sessionmaker

from examples.shop.database import Award, Base, Order, connect
from examples.shop.tasks import award_points
from taskmill import DurableQueue, JobNotFound, Status

CUSTOMER = r"^[\w.@-]{1,100}$"
LARGEST_INTEGER = 2**31 - 1


class NewOrder(BaseModel):
    customer: str = Field(pattern=CUSTOMER)
    cents: int = Field(gt=0, le=LARGEST_INTEGER)


@contextlib.asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
    async with DurableQueue() as queue, connect() as engine:
        async with engine.begin() as connection:
            await connection.run_sync(Base.metadata.create_all)
        yield {"queue": queue, "sessions": async_sessionmaker(engine, expire_on_commit=False)}


app = FastAPI(title="Shop", lifespan=lifespan)


@app.post("/orders", status_code=201)
async def place_order(new: NewOrder, request: Request) -> dict[str, Any]:
    """The order and its job commit together, so neither can exist without the other."""
    async with request.state.sessions.begin() as session:
        order = Order(customer=new.customer, cents=new.cents)
        session.add(order)
        await session.flush()
        job = await request.state.queue.options(connection=session).submit(award_points, order.id)
    return {"order": order.id, "job": job.id}


@app.post("/orders/{order_id}/points")
async def claim_points(order_id: Annotated[int, Path(gt=0, le=LARGEST_INTEGER)], request: Request) -> dict[str, Any]:
    """Safe to repeat: the task's key leads back to the order's first job."""
    async with request.state.sessions() as session:
        if await session.get(Order, order_id) is None:
            raise HTTPException(404, "no such order")
    job = await request.state.queue.submit(award_points, order_id)
    return {"order": order_id, "job": job.id}


@app.get("/jobs/{job_id}")
async def show_job(job_id: str, request: Request) -> dict[str, Any]:
    try:
        job = await request.state.queue.get(job_id, award_points)
    except JobNotFound:
        raise HTTPException(404, "no such job") from None
    progress = job.info().progress
    return {
        "status": job.status,
        "progress": progress and {"done": progress.done, "total": progress.total, "message": progress.message},
        "points": job.result() if job.status is Status.COMPLETED else None,
    }


@app.get("/customers/{customer}")
async def show_customer(customer: Annotated[str, Path(pattern=CUSTOMER)], request: Request) -> dict[str, int]:
    async with request.state.sessions() as session:
        points = await session.scalar(select(func.sum(Award.points)).join(Order).where(Order.customer == customer))
    return {"points": points or 0}

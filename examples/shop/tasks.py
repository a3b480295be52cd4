"""The shop's background work. It imports nothing from the web app."""

import asyncio
import math
import os

from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession

from examples.shop.database import Award, Order
from taskmill import current_job, task

CENTS_PER_POINT = 100
# The example has no payment provider to ask, so it pauses for as long as asking might take.
PAYMENT_CHECK_SECONDS = float(os.environ.get("PAYMENT_CHECK_SECONDS", 3))


@task(queue="loyalty", retries=5, key=lambda order_id: str(order_id), unique_for=math.inf)
async def award_points(order_id: int) -> int:
    job = current_job()
    job.report(0, 2, "checking the payment")
    await asyncio.sleep(PAYMENT_CHECK_SECONDS)
    job.report(1, 2, "awarding points")
    async with AsyncSession(job.resource(AsyncEngine)) as session, session.begin():
        order = await session.get_one(Order, order_id)
        points = order.cents // CENTS_PER_POINT
        session.add(Award(order_id=order_id, points=points))
        await session.flush()
        await job.complete_in(session, points)
    return points

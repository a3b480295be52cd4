"""The requests that change jobs, queues and schedules. Each leads back to the page that it came from."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from taskmill import JobFilter, Status
from taskmill.dashboard._formats import counted
from taskmill.dashboard._inputs import checked_by_the_queue, read_filter, read_form
from taskmill.dashboard._rendering import redirect, render
from taskmill.dashboard._sources import sources_of, store_of

_DONE = {"pause": "Paused", "resume": "Resumed"}
_BULK_STATUSES = {"retry": [Status.FAILED, Status.TIMED_OUT], "abort": [Status.WAITING, Status.RUNNING]}


def _verb(request: Request, *allowed: str) -> str:
    verb: str = request.path_params["verb"]
    if verb not in allowed:
        raise HTTPException(404)
    return verb


async def change_job(request: Request) -> Response:
    store, verb, form = store_of(request), _verb(request, "retry", "abort"), await read_form(request)
    id = (await store.get(request.path_params["id"])).id
    if verb == "retry":
        await store.retry(id)
        notice = f"Job {id} is back in line."
    else:
        notice = f"Aborted job {id}." if await store.abort(id) else f"Job {id} had finished already."
    return redirect(request, form.get("back", f"/jobs/{id}"), notice)


async def change_queue(request: Request) -> Response:
    store, verb, form = store_of(request), _verb(request, *_DONE), await read_form(request)
    # Pausing a misspelt name would look like success and stop nothing.
    if (name := form.get("name", "").strip()) not in (await store.stats()).queues:
        raise HTTPException(404, f"The store has no queue named {name!r}.")
    await (store.pause if verb == "pause" else store.resume)(name)
    return redirect(request, form.get("back", "/queues"), f"{_DONE[verb]} queue {name}.")


async def change_schedule(request: Request) -> Response:
    store, verb, form = store_of(request), _verb(request, *_DONE), await read_form(request)
    name = form.get("name", "")
    try:
        with checked_by_the_queue():
            await (store.pause_schedule if verb == "pause" else store.resume_schedule)(name)
    except LookupError as error:
        raise HTTPException(404, str(error)) from None
    return redirect(request, form.get("back", "/schedules"), f"{_DONE[verb]} schedule {name}.")


async def change_pool(request: Request) -> Response:
    verb, form = _verb(request, *_DONE), await read_form(request)
    if (pool := sources_of(request).pools.get(name := form.get("name", ""))) is None:
        raise HTTPException(404, f"There is no in-memory queue named {name!r}.")
    await pool.call(verb)
    return redirect(request, form.get("back", "/memory"), f"{_DONE[verb]} queue {name}.")


async def confirm_bulk(request: Request) -> Response:
    store, verb = store_of(request), _verb(request, *_BULK_STATUSES)
    filters = read_filter(request.query_params, "back")
    statuses = _BULK_STATUSES[verb]
    if verb == "retry" and "status" in filters:
        statuses = [*statuses, Status.CANCELLED]
    with checked_by_the_queue():
        await store.count(**filters)
        asked = str(filters.get("status", "")).strip().lower().replace("-", "_").replace(" ", "_")
        affected: JobFilter = {**filters, "status": [status for status in statuses if asked in ("", status)]}
        count = await store.count(**affected)
    back = request.query_params.get("back", "/jobs")
    return render(request, "confirm", verb=verb, filters=filters, count=count, back=back)


async def change_in_bulk(request: Request) -> Response:
    store, verb, form = store_of(request), _verb(request, *_BULK_STATUSES), await read_form(request)
    fields = {**request.query_params, **form}
    filters = read_filter(fields, "back")
    # An unset variable in a script must not turn one queue into all of them.
    for name in fields.keys() - {*filters, "back"}:
        raise HTTPException(400, f"The filter {name!r} is empty. Give it a value, or leave it out to match every job.")
    with checked_by_the_queue():
        count = await (store.retry_many if verb == "retry" else store.abort_many)(**filters)
    notice = f"{'Retried' if verb == 'retry' else 'Aborted'} {counted(count, 'job')}."
    return redirect(request, form.get("back", "/jobs"), notice)

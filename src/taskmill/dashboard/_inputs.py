"""Reads forms and filters, and refuses what makes no sense."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import cast
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

from taskmill import JobFilter

_LARGEST_FORM = 65_536


async def read_form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413, f"A form may hold at most {_LARGEST_FORM:,} bytes.")
    if body and not request.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded"):
        raise HTTPException(415, "Send the fields as application/x-www-form-urlencoded.")
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def read_filter(fields: Mapping[str, str], *others: str) -> JobFilter:
    """A misspelt field is refused, since ignoring it would widen a bulk change. `others` are allowed and left out."""
    known = JobFilter.__annotations__
    for name in fields.keys() - {*known, *others}:
        raise HTTPException(400, f"There is no filter named {name!r}. The filters are {', '.join(known)}.")
    return cast(JobFilter, {name: fields[name] for name in known if fields.get(name, "").strip()})


@contextlib.contextmanager
def checked_by_the_queue() -> Iterator[None]:
    """The queue checks what it is given, and its messages name the fix."""
    try:
        yield
    except ValueError as error:
        raise HTTPException(400, str(error)) from None

"""Read a request's body within the limits, and do its work off the event loop."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio
from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from thyrokit.web import limits

_PACKED = (b"PK", b"PAR1")  # small to send, and perhaps large to read


class Lane:
    """A number of places for requests, of which a few are worked on at a time."""

    def __init__(self, what: str, places: int, threads: int) -> None:
        self.what, self.free = what, places
        self.threads = anyio.CapacityLimiter(threads)

    @contextmanager
    def place(self) -> Iterator[None]:
        if not self.free:
            raise HTTPException(
                429, f"Too many {self.what} are in progress. Try again shortly.", {"Retry-After": "2"}
            )
        self.free -= 1
        try:
            yield
        finally:
            self.free += 1


class Lanes:
    """Uploads have their own lane, so that one patient never waits behind a day's export."""

    def __init__(self) -> None:
        self.quick = Lane("requests", limits.REQUESTS_AT_ONCE, threads=2)
        self.slow = Lane("uploads", limits.UPLOADS_AT_ONCE, threads=2)


async def answer(
    request: Request, job: Callable[[bytes], Response], most: int = limits.FORM, slow: bool = False
) -> Response:
    """`job(body)`, for a body of at most `most` bytes."""
    lanes: Lanes = request.app.state.lanes
    declared = request.headers.get("content-length", "")
    size = int(declared) if declared.isdecimal() else None
    if size and size > most:
        raise _too_large(most)
    if not slow and size is not None and size <= limits.SMALL_BODY:
        with lanes.quick.place():
            body = await _body(request, most)
            if not body.startswith(_PACKED):
                return await anyio.to_thread.run_sync(job, body, limiter=lanes.quick.threads)
        with lanes.slow.place():
            return await anyio.to_thread.run_sync(job, body, limiter=lanes.slow.threads)
    with lanes.slow.place():
        return await anyio.to_thread.run_sync(job, await _body(request, most), limiter=lanes.slow.threads)


async def _body(request: Request, most: int) -> bytes:
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "Send the body uncompressed.")
    body = io.BytesIO()
    try:
        with anyio.fail_after(limits.SECONDS_TO_SEND):
            async for chunk in request.stream():
                if body.tell() + len(chunk) > most:
                    raise _too_large(most)
                body.write(chunk)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(
            408, f"The body did not arrive within {limits.SECONDS_TO_SEND} seconds."
        ) from None
    return body.getvalue()


def _too_large(most: int) -> HTTPException:
    return limits.too_large(f"This is larger than {most / limits.MIB:g} MiB.")

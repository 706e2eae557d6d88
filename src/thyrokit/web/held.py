"""Worklists, held in memory for the page that sent them."""

import secrets
import threading
import time
from dataclasses import dataclass, field

import polars as pl
from fastapi import HTTPException

from thyrokit.panels.interpret import Interpretation
from thyrokit.web import limits


@dataclass
class Worklist:
    run: Interpretation
    records: pl.DataFrame
    index: pl.DataFrame  # a row for each record, with what is sorted and searched
    size: int  # bytes
    used: float = field(default_factory=time.monotonic)


class Held:
    """Each worklist is under a secret key, which only its page is given and which is never in a URL."""

    def __init__(self) -> None:
        self._worklists: dict[str, Worklist] = {}
        self._lock = threading.Lock()

    def check_room(self, size: int) -> None:
        others = list(self._worklists.values())
        if size > limits.WORKLIST_BYTES:
            raise limits.too_large("This worklist is too large to hold.")
        if len(others) >= limits.WORKLISTS or size + sum(one.size for one in others) > limits.WORKLIST_BYTES:
            full = "The server holds as many worklists as it can. Close one, or try again later."
            raise HTTPException(429, full, {"Retry-After": "60"})

    def add(self, worklist: Worklist) -> str:
        key = secrets.token_urlsafe(32)
        with self._lock:
            self.check_room(worklist.size)
            self._worklists[key] = worklist
        return key

    def get(self, key: str) -> Worklist:
        self.expire()
        if (worklist := self._worklists.get(key)) is None:
            raise HTTPException(410, "The server no longer holds this worklist.")
        worklist.used = time.monotonic()
        return worklist

    def forget(self, key: str) -> None:
        self._worklists.pop(key, None)

    def expire(self) -> None:
        for key, worklist in list(self._worklists.items()):
            if time.monotonic() - worklist.used > limits.WORKLIST_SECONDS:
                self.forget(key)

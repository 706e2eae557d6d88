"""The HTTP service and the pages, on a server of our own on loopback."""

import http.client
import itertools
import json
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlencode

import numpy as np
import polars as pl

from benchmarks.harness import THYROKIT, Timing
from benchmarks.made_up_panels import made_up_panels
from thyrokit.nodules.findings import SCORED, VALUES

CLIENTS, SECONDS = 16, 30


@contextmanager
def _server():
    command = [*THYROKIT, "serve", "--port", "0", "--lab", "roche"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.pid, int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
        finally:
            server.terminate()


def _times(port, requests):
    """The seconds of each (path, body), on one connection. Any status but 200 ends the benchmark."""
    seconds = []
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        for path, body in requests:
            start = time.perf_counter()
            connection.request("POST", path, body)
            response = connection.getresponse()
            answer = response.read()
            seconds.append(time.perf_counter() - start)
            if response.status != 200:
                raise RuntimeError(f"{path}: {response.status} {answer[:200]}")
    return seconds


def _resident_mib(pid):
    with open(f"/proc/{pid}/statm") as figures:
        return int(figures.read().split()[1]) / 256


def _nodules(count, seed):
    random = np.random.default_rng(seed)
    columns = {name: random.choice(VALUES[name][:-1], count) for name in SCORED}
    return pl.DataFrame(
        columns | {"size_mm": random.integers(6, 45, count), "age": random.integers(20, 85, count)}
    )


def _spread(job, seconds, note=""):
    return Timing(
        job, statistics.median(seconds), note=f"95% within {np.quantile(seconds, 0.95) * 1000:.0f} ms{note}"
    )


def run(folder):
    rows, findings = made_up_panels(2000, seed=11).to_dicts(), _nodules(2000, seed=12).to_dicts()
    panels = [("/api/interpret", json.dumps([row]).encode()) for row in rows]
    nodules = [("/api/nodules", json.dumps([row]).encode()) for row in findings]
    typed = [
        {"tsh": row["TSH (mIU/L)"], "ft4": f"{row['FT4 (pmol/L)'] or 15} pmol/L", "age": row["age"]}
        for row in rows
    ]
    picked = [
        {"age": row["age"]} | {f"1.{name}": row[name] for name in (*SCORED, "size_mm")} for row in findings
    ]
    with _server() as (pid, port):
        yield _spread("One panel, HTTP", _times(port, panels[:200]))
        yield _spread("One nodule, HTTP", _times(port, nodules[:200]))
        for job, path, forms in (
            ("One panel, page", "/panel", typed),
            ("One nodule, page", "/nodule", picked),
        ):
            yield _spread(job, _times(port, [(path, urlencode(form).encode()) for form in forms[:100]]))
        yield _under_load(pid, port, [one for pair in zip(panels, nodules, strict=True) for one in pair])
        for count in (2_000, 20_000):
            for what, path, table in (
                ("panels", "/api/interpret", made_up_panels(count, seed=count)),
                ("nodules", "/api/nodules", _nodules(count, seed=count)),
            ):
                seconds = _times(port, [(path, table.write_csv().encode())] * 3)
                yield Timing(f"{count:,} {what}, CSV to JSON, HTTP", statistics.median(seconds))
        yield from _beside_a_worklist(port, panels)


def _under_load(pid, port, requests):
    end = time.monotonic() + SECONDS

    def client(number):
        own = itertools.cycle(requests[number * len(requests) // CLIENTS :])
        return _times(port, itertools.takewhile(lambda _: time.monotonic() < end, own))

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients, memory = pool.map(client, range(CLIENTS)), []
        for _ in range(3):
            time.sleep(SECONDS / 3)
            memory.append(f"{_resident_mib(pid):.0f}")
        seconds = [one for times in clients for one in times]
    note = f"; {len(seconds) / SECONDS:.0f} a second, no error; {', '.join(memory)} MiB at each third"
    return _spread(f"One panel or nodule, {CLIENTS} clients for {SECONDS} s", seconds, note)


def _beside_a_worklist(port, panels):
    export = made_up_panels(100_000, seed=13).write_csv().encode()
    body = json.dumps({"files": [["export.csv", len(export)]]}).encode() + b"\n" + export
    with ThreadPoolExecutor(1) as pool:
        uploads = pool.submit(_times, port, [("/worklist", body)] * 3)
        beside = _times(port, itertools.takewhile(lambda _: not uploads.done(), itertools.cycle(panels)))
    yield Timing("100,000 panels, worklist page", statistics.median(uploads.result()))
    yield _spread("One panel, HTTP, meanwhile", beside, f", the slowest {max(beside) * 1000:.0f} ms")

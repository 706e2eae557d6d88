"""Every study, with its report. It needs the public data."""

from benchmarks.harness import THYROKIT, Timing, run_command, side_by_side


def run(folder):
    [seconds] = side_by_side(lambda: run_command(*THYROKIT, "reproduce", "all", "--out", folder), repeats=1)
    yield Timing("reproduce all, with the report", seconds, note="the aim is under 120 s")

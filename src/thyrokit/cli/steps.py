"""Progress of a long job that counts its steps."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from thyrokit.cli.common import safe, tell


@contextmanager
def step_progress(name: str) -> Iterator[Callable[[int, int, str], None]]:
    """A bar in a terminal; elsewhere, a line at each quarter."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    doing = TextColumn("{task.description}", markup=False)
    columns = TextColumn(f"{name:<15}"), BarColumn(), TimeElapsedColumn(), doing
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task, quarters = bar.add_task("", total=None), set()

    def show(done: int, total: int, what: str) -> None:
        bar.update(task, completed=done, total=total, description=safe(what))
        if not sys.stderr.isatty() and (quarter := 4 * done // max(total, 1)) not in quarters:
            quarters.add(quarter)
            tell(f"{name}: {done} of {total}, {what}")

    try:
        if sys.stderr.isatty():
            bar.start()
        yield show
    finally:
        if sys.stderr.isatty():
            bar.stop()

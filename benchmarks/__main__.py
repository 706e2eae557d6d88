"""`python -m benchmarks [NAME...]` times each feature beside its peers and prints a Markdown table."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = sorted(path.stem.removeprefix("time_") for path in Path(__file__).parent.glob("time_*.py"))


def _duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def _ratio(times):
    return f"{times:.1f}" if times >= 0.05 else f"{times:.2f}"


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(NAMES)}.")
    print("| Job | thyrokit | Peer | Peer's time | Times faster | Note |\n|---|--:|---|--:|--:|---|")
    for name in names or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            for row in import_module(f"benchmarks.time_{name}").run(Path(folder)):
                peer = _duration(row.peer_seconds) if row.peer_seconds else ""
                ratio = _ratio(row.peer_seconds / row.seconds) if row.peer_seconds else ""
                cells = (row.job, _duration(row.seconds), row.peer, peer, ratio, row.note)
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

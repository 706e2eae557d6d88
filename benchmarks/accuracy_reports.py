"""Score the report reader: python -m benchmarks.accuracy_reports FILE.jsonl [--show]

Each line is {"text": ..., "nodules": [{finding: value}]}. The largest diameter and the five ACR findings are
always scored; any other key only in a report that labels it. Nodules are paired so that most findings agree.
Every finding of a missed nodule counts as missed, and every finding of an invented one as invented.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from scipy.optimize import linear_sum_assignment

from thyrokit.nodules.report.read import read_report

ALWAYS = ("size_mm", "composition", "echogenicity", "shape", "margin", "foci")


def comparable(findings, names):
    def plain(value):
        return max(value) if isinstance(value, tuple) else sorted(value) if isinstance(value, list) else value

    return {name: plain(findings[name]) for name in names if findings.get(name) is not None}


def score_report(report):
    """Counts of each outcome, and a line for each fault."""
    names = {*ALWAYS, *(name for nodule in report["nodules"] for name in nodule)}
    labels = [comparable(nodule, names) for nodule in report["nodules"]]
    read = [comparable(vars(nodule) | nodule.findings, names) for nodule in read_report(report["text"])]
    pairs = []
    if labels and read:
        agreement = [[len([n for n in a if a[n] == b.get(n)]) for b in read] for a in labels]
        pairs = list(zip(*linear_sum_assignment(agreement, maximize=True), strict=True))
    counts = Counter(
        reports=1,
        nodules=len(labels),
        stated=sum(map(len, labels)),
        missed_nodules=len(labels) - len(pairs),
        invented_nodules=len(read) - len(pairs),
    )
    compared = [(labels[a], read[b]) for a, b in pairs]
    compared += [(label, {}) for a, label in enumerate(labels) if a not in dict(pairs)]
    compared += [({}, found) for b, found in enumerate(read) if b not in dict(pairs).values()]
    faults = [f"{len(read)} nodules read, {len(labels)} labelled"] if len(read) != len(labels) else []
    for label, found in compared:
        for name in label | found:
            want, got = label.get(name), found.get(name)
            outcome = (
                "right"
                if want == got
                else "missed"
                if got is None
                else "invented"
                if want is None
                else "wrong"
            )
            counts[outcome] += 1
            if outcome != "right":
                faults.append(
                    f"{outcome}: {name} labelled {want}, read {got} ({label.get('size_mm')} mm nodule)"
                )
    return counts, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--show", action="store_true", help="print each report that has a fault")
    arguments = parser.parse_args()
    total = Counter()
    for line in filter(str.strip, arguments.file.read_text(encoding="utf-8").split("\n")):
        report = json.loads(line)
        counts, faults = score_report(report)
        total += counts
        if faults and arguments.show:
            print(report["text"], *faults, sep="\n    ! ", end="\n\n")
    print(f"{total['reports']} reports, {total['nodules']} nodules, {total['stated']} stated findings")
    for outcome in ("right", "wrong", "missed", "invented"):
        print(f"{outcome:9}{total[outcome]:5}{total[outcome] / max(total['stated'], 1):8.1%}")
    print(f"nodules missed {total['missed_nodules']}, invented {total['invented_nodules']}")


if __name__ == "__main__":
    main()

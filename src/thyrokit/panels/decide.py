"""Run the rules over the facts: pattern, urgency, verdict, comment, and whether a person must look."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from thyrokit.panels.comment import compose, listed, results_in_words
from thyrokit.panels.facts import Facts
from thyrokit.panels.grid import STATES, main_reading, pattern_of_reading, readings, settle
from thyrokit.panels.rules import URGENCIES, Rule, RuleBook
from thyrokit.panels.shipped import shipped

# Lists are joined by ";". A comment is cut in two where the earlier TSH and its date belong.
COLUMNS = (
    "pattern", "alternatives", "treatment", "urgency", "review_reasons", "comment", "after_earlier", "next_steps",
    "assumptions", "rules", "sources", "withheld",
)  # fmt: skip
_WORDED = [f"{group}_{part}" for group in ("tsh", "t4", "t3") for part in ("flags", "test", "doubt")]


def decide(facts: Facts, opinions: Sequence[str], book: RuleBook) -> pl.DataFrame:
    """`COLUMNS` for each place in the facts, where the fact `opinion` is a place in `opinions`."""
    count = len(facts["readings"])
    if not count:
        return pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String))
    serum = ~facts["blood_spot"]
    main = main_reading(*(facts[f"{group}_flags"] * serum for group in ("tsh", "t4", "t3")))
    settled = list(map(settle, facts["readings"].tolist(), main.tolist()))

    # A row for each panel's main reading, then one for each of its other readings.
    possible = (facts["readings"][:, None] >> np.arange(64, dtype=np.uint64) & np.uint64(1)).astype(bool)
    possible[np.arange(count), main] = False
    others, other_readings = np.nonzero(possible)
    panel, reading = np.concatenate([np.arange(count), others]), np.concatenate([main, other_readings])
    answers = {name: values for name, values in facts.items() if values.dtype == bool}
    answers["undecided"] = np.array([undecided for undecided, _ in settled])
    table = pl.DataFrame(
        [
            *(pl.Series(name, values[panel]) for name, values in answers.items()),
            *(
                _text(name, STATES, reading >> shift & 3)
                for name, shift in (("tsh", 4), ("t4", 2), ("t3", 0))
            ),
            _text("pattern", pattern_of_reading(), reading),
        ]
    ).with_columns(book.terms)

    urgent, openings = book.section("urgency"), book.section("treatment", "pattern")
    first = book.fired(urgent + openings, table)
    alarms = first[:count, : len(urgent)].copy()
    levels = np.array([URGENCIES.index(rule.level) for rule in urgent])
    main_level = (alarms * levels).max(axis=1)
    np.logical_or.at(alarms, others, first[count:, : len(urgent)])
    level = (alarms * levels).max(axis=1)
    opening = first[:count, len(urgent) :].argmax(axis=1)

    # Only the later rules see the opinion, so it cannot change a pattern, a verdict or an urgency.
    later = book.section("context", "steps", "review", "withhold", "notes")
    table = table.head(count).hstack(
        [
            _text("urgency", URGENCIES, level),
            _text("opening", [rule.id.partition(".")[2] for rule in openings], opening),
            _text("verdict", [rule.verdict or "" for rule in openings], opening),
            _text("opinion", opinions, facts["opinion"]),
            pl.Series("more_urgent_reading", level > main_level),
            pl.Series("has_alternatives", [bool(alternatives) for _, alternatives in settled]),
        ]
    )
    fired = np.packbits(np.hstack([alarms & (levels == level[:, None]), book.fired(later, table)]), axis=1)
    nameless = answers["undecided"] | (facts["readings"] == readings()) & (facts["no_results"] | ~serum)
    reports = [
        _report(
            book,
            opens,
            rules.tobytes(),
            tuple(worded),
            None if blank else "no_tsh" if added else name,
            both[1],
        )
        for opens, rules, worded, blank, added, name, both in zip(
            (openings[place] for place in opening.tolist()),
            fired,
            np.column_stack([*(facts[name] for name in _WORDED), facts["tsh_suppressed"], ~serum]).tolist(),
            nameless.tolist(),
            facts["tsh_borrowed"].tolist(),
            table["pattern"].to_list(),
            settled,
            strict=True,
        )
    ]
    columns = zip(COLUMNS, zip(*reports, strict=True), strict=True)
    return pl.DataFrame([pl.Series(name, column, pl.String) for name, column in columns])


def _text(name: str, texts: Sequence[str], places: np.ndarray) -> pl.Series:
    return pl.Series(name, texts, pl.String).gather(places)


@lru_cache(maxsize=50_000)
def _report(
    book: RuleBook,
    opening: Rule,
    bits: bytes,
    worded: tuple[int, ...],
    pattern: str | None,
    others: tuple[str, ...],
) -> tuple[Any, ...]:
    candidates = book.section("urgency", "context", "steps", "review", "withhold", "notes")
    fired: dict[str, list[Rule]] = {
        rule: [] for rule in ("urgency", "context", "steps", "review", "withhold", "notes")
    }
    topics = set()
    for place in np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8))).tolist():
        rule = candidates[place]
        if rule.topic is None or (rule.section, rule.topic) not in topics:
            topics.add((rule.section, rule.topic))
            fired[rule.section].append(rule)
    steps = [rule for rule in fired["steps"] if not rule.fallback]
    if not steps and not opening.steps:
        steps = fired["steps"][:1]
    actions = [*(rule.says for rule in steps), *opening.steps]
    used = [opening, *fired["urgency"], *fired["context"], *steps]
    comment = compose(
        opening.says, results_in_words(*worded), [rule.says for rule in fired["context"]], actions
    )
    before, cut, after = comment.partition("{earlier}")
    reasons = [rule.says for rule in fired["review"]]
    sources = shipped("facts")["sources"]
    return (
        pattern,
        listed(others),
        opening.verdict,
        fired["urgency"][0].level if fired["urgency"] else "routine",
        listed([*(rule.says for rule in fired["urgency"]), *reasons]),
        before,
        after.replace("{earlier}", "the same") if cut else None,
        listed(action[0].upper() + action[1:] for action in actions),
        listed(rule.says for rule in fired["notes"]),
        listed(rule.id for rule in used),
        listed(sources[source]["short"] for rule in used for source in rule.source),
        fired["withhold"][0].says if fired["withhold"] else None,
    )

"""Run the rules over the facts: pattern, urgency, verdict, comment, and whether a person must look."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from thyrokit.panels.measure import GROUPS
from thyrokit.panels.repeats import distinct
from thyrokit.panels.rules.book import URGENCIES, Rule, RuleBook
from thyrokit.panels.rules.comment import compose, listed, results_in_words
from thyrokit.panels.rules.facts import Facts
from thyrokit.panels.rules.grid import STATES, main_reading, pattern_of_reading, settle
from thyrokit.panels.shipped import shipped

_REMEMBERED = 100_000
_WORDED = [f"{group}_{part}" for group in GROUPS for part in ("flags", "test", "doubt")]
_LATER = ("context", "steps", "review", "withhold", "notes")


class Decision(NamedTuple):
    """Lists are joined by ";"."""

    pattern: str | None
    alternatives: str | None
    treatment: str | None
    urgency: str
    review_reasons: str | None
    comment: str  # up to where the earlier TSH and its date belong
    after_earlier: str | None  # the rest of it, if they do
    next_steps: str | None
    assumptions: str | None
    rules: str | None
    sources: str | None
    withheld: str | None

    @property
    def review(self) -> bool:
        return self.review_reasons is not None


def decide(facts: Facts, opinions: Sequence[str], book: RuleBook) -> tuple[list[Decision], np.ndarray]:
    """The different decisions, and each panel's place among them. The fact `opinion` is a place in `opinions`.

    Most panels share their facts with many others, so the rules run once for each set of facts.
    """
    facts = {name: values for name, values in facts.items() if name in book.asks or values.dtype != bool}
    rows, places = distinct(facts.values(), len(facts["readings"]))
    different = {name: values[rows] for name, values in facts.items()} if len(places) > 1 else facts
    columns = [values.view(np.uint8).reshape(-1, values.itemsize) for values in different.values()]
    keys = np.hstack(columns).view(f"V{sum(column.shape[1] for column in columns)}").ravel().tolist()
    found = list(map(book.decisions.get, keys))
    if new := [place for place, decision in enumerate(found) if decision is None]:
        if len(book.decisions) > _REMEMBERED:
            book.decisions.clear()
        fresh = _run_rules({name: values[new] for name, values in different.items()}, opinions, book)
        for place, decision in zip(new, fresh, strict=True):
            found[place] = book.decisions[keys[place]] = decision
    # Equal decisions are nearly always one object, which is quicker to tell than equality.
    examples, merged = distinct([np.array(list(map(id, found)), np.uint64)], len(found))
    return [found[place] for place in examples.tolist()], merged[places]


def _run_rules(facts: Facts, opinions: Sequence[str], book: RuleBook) -> list[Decision]:
    count, serum = len(facts["readings"]), ~facts["blood_spot"]
    main = main_reading(*(facts[f"{group}_flags"] * serum for group in GROUPS))
    undecided, alternatives = zip(*map(settle, facts["readings"].tolist(), main.tolist()), strict=True)

    # A row for each panel's main reading, then one for each of its other readings.
    possible = (facts["readings"][:, None] >> np.arange(64, dtype=np.uint64) & np.uint64(1)).astype(bool)
    possible[np.arange(count), main] = False
    others, other_readings = np.nonzero(possible)
    panel, reading = np.concatenate([np.arange(count), others]), np.concatenate([main, other_readings])
    answers = {name: values for name, values in facts.items() if values.dtype == bool}
    answers["undecided"] = np.array(undecided)
    table = pl.DataFrame(
        [
            *(pl.Series(name, values[panel]) for name, values in answers.items()),
            *(
                _text(name, STATES, reading >> shift & 3)
                for name, shift in zip(GROUPS, (4, 2, 0), strict=True)
            ),
            _text("pattern", pattern_of_reading(), reading),
        ]
    ).with_columns(book.terms)

    urgent, openings = book.section("urgency"), book.section("treatment", "pattern")
    on_each = book.fired(urgent, table)
    alarms = on_each[:count].copy()
    levels = np.array([URGENCIES.index(rule.level) for rule in urgent])
    main_level = (alarms * levels).max(axis=1)
    np.logical_or.at(alarms, others, on_each[count:])
    level = (alarms * levels).max(axis=1)
    table = table.head(count).hstack([pl.Series("more_urgent_reading", level > main_level)])
    opening = book.fired(openings, table).argmax(axis=1)

    # Only the later rules see the opinion, so it cannot change a pattern, a verdict or an urgency.
    table = table.hstack(
        [
            _text("urgency", URGENCIES, level),
            _text("opening", [rule.id.partition(".")[2] for rule in openings], opening),
            _text("verdict", [rule.verdict or "" for rule in openings], opening),
            _text("opinion", opinions, facts["opinion"]),
            pl.Series("has_alternatives", list(map(bool, alternatives))),
        ]
    )
    fired = np.hstack([alarms & (levels == level[:, None]), book.fired(book.section(*_LATER), table)])

    patterns = np.array(pattern_of_reading(), object)[main]
    patterns[facts["tsh_borrowed"]] = "no_tsh"
    patterns[answers["undecided"] & ~facts["tsh_borrowed"] | facts["no_results"] | ~serum] = None
    worded = np.column_stack([*(facts[name] for name in _WORDED), facts["tsh_suppressed"], ~serum])
    rows = zip(opening.tolist(), np.packbits(fired, axis=1), worded, patterns, alternatives, strict=True)
    return [
        _decision(book, openings[opens], rules.tobytes(), words.tobytes(), pattern, others)
        for opens, rules, words, pattern, others in rows
    ]


def _text(name: str, texts: Sequence[str], places: np.ndarray) -> pl.Series:
    return pl.Series(name, texts, pl.String).gather(places)


@lru_cache(maxsize=_REMEMBERED)
def _decision(
    book: RuleBook, opening: Rule, bits: bytes, worded: bytes, pattern: str | None, others: tuple[str, ...]
) -> Decision:
    candidates = book.section("urgency", *_LATER)
    fired: dict[str, list[Rule]] = defaultdict(list)
    for place in np.unpackbits(np.frombuffer(bits, np.uint8)).nonzero()[0].tolist():
        rule = candidates[place]
        if rule.topic is None or all(rule.topic != other.topic for other in fired[rule.section]):
            fired[rule.section].append(rule)
    steps = [rule for rule in fired["steps"] if not rule.fallback]
    if not steps and not opening.steps:
        steps = fired["steps"][:1]
    actions = [*(rule.says for rule in steps), *opening.steps]
    used = [opening, *fired["urgency"], *fired["context"], *steps]
    comment = compose(
        opening.says, results_in_words(worded), [rule.says for rule in fired["context"]], actions
    )
    before, cut, after = comment.partition("{earlier}")
    alarms = [f"{rule.level}: {rule.says}" for rule in fired["urgency"]]
    sources = shipped("facts")["sources"]
    return Decision(
        pattern=pattern,
        alternatives=listed(others),
        treatment=opening.verdict,
        urgency=fired["urgency"][0].level if alarms else "routine",
        review_reasons=listed([*alarms, *(rule.says for rule in fired["review"])]),
        comment=before,
        after_earlier=after.replace("{earlier}", "that result") if cut else None,
        next_steps=listed(action[0].upper() + action[1:] for action in actions),
        assumptions=listed(rule.says for rule in fired["notes"]),
        rules=listed(rule.id for rule in used),
        sources=listed(sources[source]["short"] for rule in used for source in rule.source),
        withheld=fired["withhold"][0].says if fired["withhold"] else None,
    )

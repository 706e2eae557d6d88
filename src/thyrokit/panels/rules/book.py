"""The rule files in data/rules, compiled to table expressions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
import polars as pl

from thyrokit.panels.lab import Lab
from thyrokit.panels.shipped import shipped

SECTIONS = ("urgency", "treatment", "pattern", "context", "steps", "review", "withhold", "notes")
URGENCIES = ("routine", "soon", "urgent")


@dataclass(frozen=True, eq=False)
class Rule:
    section: str
    id: str  # the section, a dot, and the rule's key
    when: str
    says: str
    source: tuple[str, ...] = ("judgement",)
    steps: tuple[str, ...] = ()
    verdict: str | None = None
    level: str = "routine"
    topic: str | None = None
    fallback: bool = False


@cache
def shipped_rules() -> tuple[Rule, ...]:
    return tuple(
        Rule(section, f"{section}.{key}", **_frozen(entry))
        for section in SECTIONS
        for key, entry in shipped(f"rules/{section}").items()
    )


def _frozen(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in entry.items()}


class RuleBook:
    """The rules with one laboratory's limits and wording."""

    def __init__(self, limits: Mapping[str, float], wording: Mapping[str, Mapping[str, Any]]) -> None:
        def filled(text: str) -> str:
            return re.sub(
                r"\{(\w+)\}", lambda blank: f"{limits[blank[1]]:g}" if blank[1] in limits else blank[0], text
            )

        worded = (
            replace(rule, **wording[rule.id]) if rule.id in wording else rule for rule in shipped_rules()
        )
        self.rules = tuple(
            replace(rule, says=filled(rule.says), steps=tuple(map(filled, rule.steps))) for rule in worded
        )
        facts, terms = shipped("facts")["facts"], shipped("facts")["terms"]
        self.facts = [pl.sql_expr(filled(sql)).fill_null(False).alias(name) for name, sql in facts.items()]
        self.terms = [pl.sql_expr(sql).alias(name) for name, sql in terms.items()]
        self._conditions = {rule.id: pl.sql_expr(rule.when).alias(rule.id) for rule in self.rules}
        conditions = " ".join([*(rule.when for rule in self.rules), *terms.values()])
        self.asks = frozenset(re.findall(r"\w+", conditions))  # every name that a condition holds
        self._sections = {name: [rule for rule in self.rules if rule.section == name] for name in SECTIONS}
        self.decisions: dict[bytes, Any] = {}  # by their facts, which hold no value, name or date

    def section(self, *sections: str) -> list[Rule]:
        return [rule for section in sections for rule in self._sections[section]]

    def fired(self, rules: list[Rule], facts: pl.DataFrame) -> np.ndarray:
        """Panels by rules: whether each rule's condition holds."""
        return facts.select([self._conditions[rule.id] for rule in rules]).to_numpy()


def rule_book(lab: Lab) -> RuleBook:
    limits = tuple((name, lab.limit(name)) for name in shipped("facts")["limits"])
    return _rule_book(
        limits, tuple((rule, tuple(_frozen(words).items())) for rule, words in lab.wording.items())
    )


@lru_cache(maxsize=16)
def _rule_book(limits: tuple[tuple[str, float], ...], wording: tuple[Any, ...]) -> RuleBook:
    return RuleBook(dict(limits), {rule: dict(words) for rule, words in wording})

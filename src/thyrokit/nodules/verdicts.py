"""All that the guidelines and the alerts say of a batch of nodules, as columns."""

from functools import partial
from typing import Any

from thyrokit.nodules import scoring, wording
from thyrokit.nodules.coded import Coded, combine
from thyrokit.nodules.findings import FINDINGS, SCORED
from thyrokit.nodules.guidelines import Guideline, guidelines
from thyrokit.nodules.plan import ALERT_COLUMNS, Plan, is_child, plan, raised
from thyrokit.nodules.reading import Nodules
from thyrokit.nodules.sizes import growth

# With none of these there is no nodule, though alerts still show.
_DESCRIBING = ("size_mm", *FINDINGS, "bethesda")

Needs = tuple[tuple[str, ...], ...]


class Verdicts:
    """`rules` is the guideline whose advice is followed."""

    def __init__(self, nodules: Nodules, rules: Guideline) -> None:
        self.nodules, self.rules = nodules, rules
        self.status = combine(_status, *(nodules[name].map(bool) for name in ("errors", *_DESCRIBING)))
        self.ok = self.status.map(lambda status: status == "ok")
        child = nodules["age"].map(is_child)
        self.adult = combine(lambda ok, child: ok and not child, self.ok, child)
        self.largest = nodules["size_mm"].map(lambda size: size and max(size))
        self.growth = combine(growth, nodules["size_mm"], nodules["earlier_size_mm"], nodules["months"])
        grown = self.growth.map(lambda found: found and found.verdict)
        self.alerts = combine(raised, child, *(nodules[name] for name in ALERT_COLUMNS), grown)

        self.cases = scoring.Cases.of(nodules.columns)
        self.scores = {key: scoring.scores(each, self.cases) for key, each in guidelines().items()}
        self.score = self.scores[rules.key]
        standing = (self.score, nodules["outranked"], self.alerts, nodules["bethesda"], self.cases.bands)
        self.plans = combine(lambda ok, *case: plan(rules, *case) if ok else None, self.ok, *standing)
        self.open = self.plans.map(lambda plan: bool(plan) and plan.advice is None and plan.basis != "child")
        self.needs = combine(
            _needs, self.plans, scoring.deciding(rules, self.cases, self.open.array(bool, bool))
        )

        self.summary = combine(lambda ok, s: wording.category(rules, s) if ok else None, self.ok, self.score)
        self.text = combine(
            lambda plan, needs: plan and wording.open_advice(plan.text, *needs), self.plans, self.needs
        )
        if "II" in nodules["bethesda"].values:
            cytology = (self.plans, nodules["bethesda"], self.scores["ata"])
            self.text = combine(wording.benign_cytology, self.text, *cytology)
        self.stated_check = Coded.constant((None, None), len(nodules))
        if any(nodules["stated"].values):
            stated = combine(lambda ok, stated: stated if ok else None, self.ok, nodules["stated"])
            self.stated_check = combine(wording.check_stated, stated, *self.scores.values())

    def problems(self) -> Coded:
        return combine(
            lambda errors, warnings, *more: (*errors, *warnings, *filter(None, more)),
            self.nodules["errors"],
            self.nodules["warnings"],
            combine(wording.second_look, *(self.nodules[name] for name in SCORED)),
            self.stated_check.map(lambda checked: checked[1]),
        )

    def disagreement(self) -> Coded:
        advices = [scores.map(lambda score: score.advice) for scores in self.scores.values()]
        return combine(
            lambda adult, *each: wording.disagreement(*each) if adult else None, self.adult, *advices
        )

    def if_unsuspicious(self) -> Coded:
        if not any(self.open.values):
            return Coded.constant(None, len(self.open))

        def reading(is_open: bool, score: scoring.Score, *stated: bool) -> str | None:
            blanks = [name for name, given in zip(SCORED, stated, strict=True) if not given]
            return wording.if_unsuspicious(self.rules, score, blanks) if is_open and blanks else None

        places = scoring.places(self.nodules.columns, unsuspicious=True)
        scores = scoring.scores(self.rules, self.cases._replace(places=places))
        return combine(reading, self.open, scores, *(self.nodules[name].map(bool) for name in SCORED))

    def notes(self) -> Coded:
        nodules = self.nodules
        notes = [
            nodules["age"].map(lambda age: wording.ADULT_ASSUMED if age is None else None),
            combine(
                wording.not_in_risk, nodules["bethesda"], nodules["suspicious_nodes"], nodules["pet_avid"]
            ),
            combine(wording.tiny, self.largest, nodules["bare_mm"]),
        ]
        for name in self.rules.extras:
            present = scoring.Cases.of(nodules.columns | {name: Coded.constant(True, len(nodules))})
            both = (self.score, scoring.scores(self.rules, present))
            notes.append(combine(partial(wording.would_change, name), *both, nodules[name], nodules["foci"]))
        return combine(lambda adult, *notes: tuple(filter(None, notes)) if adult else (), self.adult, *notes)

    def paragraph_parts(self) -> list[Coded]:
        """The last is None for a nodule that was not assessed."""
        nodules = self.nodules
        return [
            combine(wording.heading, nodules["side"], nodules["size_mm"]),
            combine(wording.description, *(nodules[name].map(partial(_phrase, name)) for name in FINDINGS)),
            self.growth.map(lambda found: f" {found.text}" if found else ""),
            combine(partial(wording.conclusion, self.rules), self.summary, self.text, self.alerts),
        ]


def _status(failed: bool, *described: bool) -> str:
    return "error" if failed else "ok" if any(described) else "no_results"


def _needs(plan: Plan | None, deciding: Needs) -> Needs:
    if plan and plan.advice is None and plan.basis == "pet_avid":
        return tuple(dict.fromkeys((*deciding[0], "size_mm"))), ()
    return deciding


def _phrase(name: str, value: Any) -> str | None:
    return value and wording.phrase(name, value)

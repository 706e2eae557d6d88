"""Assessing a batch of nodules, and laying the result out as records."""

from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from thyrokit.nodules import scoring, wording
from thyrokit.nodules.coded import Coded, combine
from thyrokit.nodules.findings import FINDINGS, FLAGS, SCORED
from thyrokit.nodules.guidelines import ADVICE_LABELS, Guideline, guidelines
from thyrokit.nodules.liu import network
from thyrokit.nodules.plan import ADULT_AGE, ALERTS, Plan, plan, raised
from thyrokit.nodules.reading import Nodules
from thyrokit.nodules.risk import Design, RiskModel
from thyrokit.nodules.scoring import Score
from thyrokit.nodules.sizes import growth

_TEXT, _TEXTS, _NUMBER = pl.String(), pl.List(pl.String), pl.Float64()
_SCORE = pl.Struct(
    {
        "category": _TEXT, "points": pl.Int8, "advice": _TEXT, "label": _TEXT, "text": _TEXT, "rescan": _TEXT,
        "stated_risk": _TEXT, "category_range": _TEXTS, "points_range": pl.List(pl.Int8),
        "advice_range": _TEXTS, "notes": _TEXTS,
    }
)  # fmt: skip
_GROWTH = {"verdict": _TEXT, "volume_change": _NUMBER, "text": _TEXT}
_STATED = pl.Struct({"system": _TEXT, "level": _TEXT, "points": pl.Int64, "supported": pl.Boolean})
_EVIDENCE = pl.List(pl.Struct({"finding": _TEXT, "start": pl.Int64, "end": pl.Int64, "text": _TEXT}))
_DESCRIBING = ("size_mm", *FINDINGS, "bethesda")


def records(nodules: Nodules, rules: Guideline, model: RiskModel) -> pl.DataFrame:
    """One record for each nodule; docs/radiologist-guide.md describes the fields."""
    return _Assessment(nodules, rules, model).frame()


class _Assessment:
    def __init__(self, nodules: Nodules, rules: Guideline, model: RiskModel) -> None:
        self.nodules, self.rules, self.model = nodules, rules, model
        self.status = combine(
            lambda failed, *said: "error" if failed else "ok" if any(said) else "no_results",
            *(nodules[name].map(bool) for name in ("errors", *_DESCRIBING, "suspicious_nodes", "pet_avid")),
        )
        self.ok = self.status.map(lambda status: status == "ok")
        child = nodules["age"].map(lambda age: age is not None and age < ADULT_AGE)
        self.adult = combine(lambda ok, child: ok and not child, self.ok, child)
        self.largest = nodules["size_mm"].map(lambda size: size and max(size))
        self.bands = scoring.bands(nodules.columns)
        self.near = scoring.near(nodules.columns)
        self.places = scoring.places(nodules.columns)
        self.scores = {key: self._score(each) for key, each in guidelines().items()}
        self.growth = combine(growth, nodules["size_mm"], nodules["earlier_size_mm"], nodules["months"])
        self.alerts = combine(
            raised,
            child,
            *(
                nodules[name]
                for name in ("suspicious_nodes", "margin", "pet_avid", "tsh_low", "high_risk_history")
            ),
            self.growth.map(lambda found: found and found.verdict),
        )
        self.plans = combine(
            lambda ok, *case: plan(rules, *case) if ok else None,
            self.ok, self.scores[rules.key], nodules["outranked"], self.alerts, nodules["bethesda"], self.bands,
        )  # fmt: skip
        self.open = self.plans.map(lambda plan: bool(plan) and plan.advice is None and plan.basis != "child")

    def _score(
        self, rules: Guideline, places: scoring.Places | None = None, near: Coded | None = None
    ) -> Coded:
        return scoring.scores(rules, places or self.places, self.bands, near or self.near)

    def frame(self) -> pl.DataFrame:
        nodules = self.nodules
        stated = combine(
            lambda ok, stated, *scores: wording.check_stated(stated, *scores) if ok else (None, None),
            self.ok, nodules["stated"], *(self.scores.values() if any(nodules["stated"].values) else ()),
        )  # fmt: skip
        problems = combine(
            lambda errors, warnings, *more: (*errors, *warnings, *filter(None, more)),
            nodules["errors"],
            nodules["warnings"],
            combine(wording.second_look, *(nodules[name] for name in SCORED)),
            stated.map(lambda checked: checked[1]),
        )
        needs = combine(_needs, self.plans, self._deciding())
        advice = combine(
            lambda plan, needs: plan and wording.open_advice(plan.text, *needs), self.plans, needs
        )
        settled = [scores.map(lambda score: score.advice) for scores in self.scores.values()]
        disagreement = combine(
            lambda adult, *all_: wording.disagreement(*all_) if adult else None, self.adult, *settled
        )
        summary = combine(
            lambda ok, s: wording.category(self.rules, s) if ok else None,
            self.ok,
            self.scores[self.rules.key],
        )
        each = [
            combine(_shown, self.ok, self.adult, scores).series(key, _SCORE, _score_fields)
            for key, scores in self.scores.items()
        ]
        return pl.DataFrame(
            [
                nodules["id"].series("id", _TEXT),
                self.status.series("status", _TEXT),
                self.plans.series("advice", _TEXT, lambda plan: plan and plan.advice),
                advice.series("advice_text", _TEXT),
                self.alerts.series("alerts", _TEXTS, lambda keys: [ALERTS[key].text for key in keys]),
                problems.series("problems", _TEXTS),
                Coded.constant(self.rules.key, len(nodules)).series("guideline", _TEXT),
                summary.series("summary", _TEXT),
                self.plans.series("advice_basis", _TEXT, lambda plan: plan and plan.basis),
                needs.series("missing", _TEXTS, lambda needs: needs[0]),
                needs.series("settled_by", _TEXTS, lambda needs: needs[1]),
                self._if_unsuspicious().series("if_unsuspicious", _TEXT),
                *self._risks(),
                _struct("guidelines", each),
                disagreement.series("disagreement", _TEXT),
                _struct(
                    "growth",
                    [self.growth.series(name, kind, partial(_field, name)) for name, kind in _GROWTH.items()],
                    self.growth.array(bool, bool),
                ),
                combine(lambda said, checked: said and (*said, checked[0]), nodules["stated"], stated).series(
                    "stated", _STATED, lambda said: said and dict(zip(_STATED.to_schema(), said, strict=True))
                ),
                self._findings(),
                nodules["evidence"].series(
                    "evidence", _EVIDENCE, lambda spans: [s._asdict() for s in spans or ()]
                ),
                self._notes().series("notes", _TEXTS),
                self._paragraphs(summary, advice),
                nodules["patient"].series("patient", _TEXT),
                nodules["row"].series("row", pl.Int64()),
            ]
        )

    def _deciding(self) -> Coded:
        return scoring.deciding(self.rules, self.places, self.bands, self.near, self.open.array(bool, bool))

    def _if_unsuspicious(self) -> Coded:
        if not any(self.open.values):
            return Coded.constant(None, len(self.open))
        blanks = combine(
            lambda *values: tuple(name for name, stated in zip(SCORED, values, strict=True) if not stated),
            *(self.nodules[name].map(bool) for name in SCORED),
        )
        scores = self._score(self.rules, scoring.places(self.nodules.columns, unsuspicious=True))
        return combine(
            lambda is_open, score, blanks: wording.if_unsuspicious(self.rules, score, blanks) if is_open and blanks else None,
            self.open, scores, blanks,
        )  # fmt: skip

    def _risks(self) -> list[pl.Series]:
        adult, design, model = self.adult.array(bool, bool), Design.of(self.nodules.columns), self.model
        risks = model.risks(design)

        def numbers(name: str, values: np.ndarray, decimals: int | None = 6) -> pl.Series:
            values = values if decimals is None else values.round(decimals)
            return pl.Series(name, np.where(adult, values, np.nan), nan_to_null=True)

        def words(name: str, choices: list[str | None], codes: np.ndarray) -> pl.Series:
            return Coded.of_array(np.where(adult, codes, -1)).series(
                name, _TEXT, [*choices, None].__getitem__
            )

        information = model.information(design, risks.risk)
        bits = np.nan_to_num(np.array(list(information.values())), nan=-1)
        interval = pl.Series("risk_interval", np.column_stack([risks.low, risks.high]).round(6)).cast(
            pl.List(_NUMBER)
        )
        basis = f"among nodules chosen for biopsy, of which {wording.percent(model.prevalence)} are cancers"
        limit = model.threshold
        return [
            numbers("risk", risks.risk),
            _masked(interval, adult),
            words("risk_basis", [basis], np.zeros(len(adult), dtype=int)),
            numbers("baseline_risk", np.full(len(adult), model.baseline)),
            _struct(
                "contributions",
                [numbers(name, values, 4) for name, values in risks.contributions.items()],
                adult,
            ),
            numbers("threshold", np.full(len(adult), limit or np.nan)),
            words(
                "threshold_verdict",
                ["no_biopsy", "biopsy"] if limit else [None, None],
                risks.risk >= (limit or 1),
            ),
            _struct("information", [numbers(name, values, 5) for name, values in information.items()], adult),
            words("next_finding", list(information), np.where(bits.max(0) >= 0, bits.argmax(0), -1)),
            numbers("liu_2011", network().posteriors(self.nodules.columns), None),
        ]

    def _findings(self) -> pl.Series:
        nodules = self.nodules
        return _struct(
            "findings",
            [
                self.largest.series("size_mm", _NUMBER),
                _diameters("diameters_mm", nodules["size_mm"]),
                *(
                    nodules[name].series(name, _TEXTS if name == "foci" else _TEXT)
                    for name in (*FINDINGS, "side")
                ),
                nodules["earlier_size_mm"].series(
                    "earlier_size_mm", _NUMBER, lambda size: size and max(size)
                ),
                _diameters("earlier_diameters_mm", nodules["earlier_size_mm"]),
                nodules["bethesda"].series("bethesda", _TEXT),
                nodules["age"].series("age", _NUMBER),
                nodules["sex"].series("sex", _TEXT),
                *(nodules[name].series(name, pl.Boolean()) for name in FLAGS),
            ],
        )

    def _notes(self) -> Coded:
        nodules, chosen = self.nodules, self.scores[self.rules.key]
        notes = [
            nodules["age"].map(lambda age: wording.ADULT_ASSUMED if age is None else None),
            combine(
                wording.not_in_risk, nodules["bethesda"], nodules["suspicious_nodes"], nodules["pet_avid"]
            ),
            combine(
                wording.benign_cytology, nodules["bethesda"], self.scores["ata"].map(lambda s: s.category)
            ),
            combine(wording.tiny, self.largest, nodules["report"].map(bool)),
        ]
        for name in self.rules.extras:
            if name in scoring.EXTRAS:
                other = self._score(self.rules, scoring.places(nodules.columns | {name: _all(True, nodules)}))
            else:
                other = self._score(self.rules, near=_all(True, nodules))
            notes.append(combine(partial(_would_change, name), chosen, other, nodules[name], nodules["foci"]))
        return combine(lambda adult, *notes: tuple(filter(None, notes)) if adult else (), self.adult, *notes)

    def _paragraphs(self, summary: Coded, advice: Coded) -> pl.Series:
        nodules = self.nodules
        phrases = [
            nodules[name].map(lambda value, name=name: value and wording.phrase(name, value))
            for name in FINDINGS
        ]  # type: ignore[misc]
        parts = [
            combine(wording.heading, nodules["side"], nodules["size_mm"]),
            combine(wording.description, *phrases),
            self.growth.map(lambda found: f" {found.text}" if found else ""),
            combine(partial(wording.conclusion, self.rules), summary, advice, self.alerts),
        ]
        first, *rest = (part.series("paragraph", _TEXT) for part in parts)
        return sum(rest, first)


def _all(value: Any, nodules: Nodules) -> Coded:
    return Coded.constant(value, len(nodules))


def _field(name: str, value: Any) -> Any:
    return value and getattr(value, name)


def _needs(plan: Plan | None, deciding: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
    if plan and plan.advice is None and plan.basis == "pet_avid":
        return ("size_mm",), ()
    return deciding


def _would_change(
    name: str, now: Score, then: Score, given: bool | None, foci: tuple[str, ...] | None
) -> str | None:
    if given is not None or not now.advice or then.advice in (None, now.advice):
        return None
    if name == "rim_extrusion" and "rim_calcification" not in (foci or ()):
        return None
    return f"Not given, and taken as absent: {wording.finding_name(name)}. If present: {ADVICE_LABELS[then.advice]}."


def _shown(ok: bool, adult: bool, score: Score) -> tuple[Score, bool] | None:
    return (score, adult) if ok else None


@cache
def _score_fields(shown: tuple[Score, bool] | None) -> dict[str, Any] | None:
    """A child's nodule has a category, but no advice and no stated risk."""
    if shown is None:
        return None
    score, adult = shown
    low, high = score.points_range or (None, None)
    fields = {
        "category": score.category,
        "points": low if low == high else None,
        "label": score.category and score.low.label,
        "category_range": None if score.category else [score.low.category, score.high.category],
        "points_range": None if low == high else [low, high],
        "notes": list(score.notes),
    }
    if adult:
        fields |= {
            "advice": score.advice,
            "text": score.text,
            "rescan": score.high.rescan if score.advice in ("follow_up", "consider_biopsy") else None,
            "stated_risk": score.category and score.low.stated_risk,
            "advice_range": None if score.advice else [score.advices[0], score.advices[-1]],
        }
    return fields


def _diameters(name: str, sizes: Coded) -> pl.Series:
    return sizes.series(name, pl.List(_NUMBER))


def _masked(series: pl.Series, kept: np.ndarray) -> pl.Series:
    if kept.all():
        return series
    return series.gather(pl.Series(np.arange(len(kept))).set(pl.Series(~kept), None))


def _struct(name: str, fields: list[pl.Series], kept: np.ndarray | None = None) -> pl.Series:
    whole = pl.DataFrame(fields).to_struct(name)
    return whole if kept is None else _masked(whole, kept)

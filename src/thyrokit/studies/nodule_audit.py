"""An audit of nodules with known outcomes: what each guideline, and each risk threshold, would have done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from thyrokit.evaluation import calibration, plots, roc
from thyrokit.evaluation.metrics import brier
from thyrokit.evaluation.report import Block, Table
from thyrokit.nodules.guidelines import guidelines
from thyrokit.nodules.liu import network
from thyrokit.nodules.risk import RiskModel, check_probability
from thyrokit.studies.nodule_outcomes import LARGE_MM, Cohort

THRESHOLDS = (0.03, 0.05, 0.10, 0.20)
RISK, LIU = "risk", "liu_2011"


@dataclass(frozen=True)
class Audit:
    cohort: Cohort
    thresholds: Sequence[float]
    risks: Mapping[str, np.ndarray]
    ranks: Mapping[str, np.ndarray]  # each guideline's points, or else its level
    advised: Mapping[str, np.ndarray]  # which nodules each rule would biopsy
    unsettled: Mapping[str, int]
    levels: pl.DataFrame

    def biopsies(self) -> pl.DataFrame:
        malignant, large = self.cohort.malignant, self.cohort.large
        return pl.DataFrame(
            {
                "rule": name,
                "biopsies": int(chosen.sum()),
                "benign": int((chosen & ~malignant).sum()),
                "found": int((chosen & malignant).sum()),
                "missed": int((~chosen & malignant).sum()),
                "large_found": int((chosen & large).sum()),
                "large_missed": int((~chosen & large).sum()),
                "unsettled": self.unsettled.get(name),
            }
            for name, chosen in self.advised.items()
        )

    def net_benefit(self) -> pl.DataFrame:
        malignant = self.cohort.malignant
        curves = {
            name: calibration.net_benefit(malignant, chosen, self.thresholds)
            for name, chosen in self._fixed()
        }
        curves[RISK] = calibration.net_benefit_of_risk(malignant, self.risks[RISK], self.thresholds)
        curves["biopsy all"] = calibration.net_benefit(malignant, np.ones_like(malignant), self.thresholds)
        headings = [_share(threshold) for threshold in self.thresholds]
        return pl.DataFrame(
            {"rule": name, **dict(zip(headings, curve.tolist(), strict=True))}
            for name, curve in curves.items()
        )

    def accuracy(self) -> pl.DataFrame:
        malignant, rows = self.cohort.malignant, []
        for name, scores in {**self.risks, **self.ranks}.items():
            area, is_risk = roc.delong(malignant, scores), name in self.risks
            rows.append(
                {
                    "score": name,
                    "roc_area": area.value,
                    "low": area.low,
                    "high": area.high,
                    "brier": brier(malignant, scores) if is_risk else None,
                    "cancers_expected": float(scores.sum()) if is_risk else None,
                }
            )
        return pl.DataFrame(rows).fill_nan(None)

    def calibration(self) -> pl.DataFrame:
        return calibration.calibration_table(self.cohort.malignant, self.risks[RISK], self._bins)

    @property
    def _bins(self) -> int:
        return int(np.clip(self.cohort.malignant.sum() // 12, 3, 10))

    def _fixed(self) -> list[tuple[str, np.ndarray]]:
        return [(name, self.advised[name]) for name in self.ranks]

    def as_dict(self) -> dict[str, Any]:
        return {
            "nodules": len(self.cohort.malignant),
            "cancers": int(self.cohort.malignant.sum()),
            "large_cancers": int(self.cohort.large.sum()),
            "left_out": self.cohort.left_out,
            "biopsies": self.biopsies().to_dicts(),
            "levels": self.levels.to_dicts(),
            "accuracy": self.accuracy().to_dicts(),
            "calibration": self.calibration().to_dicts(),
            "net_benefit": self.net_benefit().to_dicts(),
        }

    def blocks(self) -> list[Block]:
        cohort, malignant = self.cohort, self.cohort.malignant
        risks = {name: (malignant, risk) for name, risk in self.risks.items()}
        points = {
            name: (chosen[~malignant].mean(), chosen[malignant].mean()) for name, chosen in self._fixed()
        }
        left_out = "".join(f" Left out ({reason}): {count:,}." for reason, count in cohort.left_out.items())
        return [
            f"{cohort.describe()}, {cohort.large.sum():,} of them large ({LARGE_MM} mm or more).{left_out} "
            "Nodules that were never sampled have no outcome, so their cancers are not counted here.",
            _table(
                "Biopsies",
                self.biopsies(),
                "Found and missed are cancers. Each nodule is taken by itself, without alerts or cytology. "
                "One whose blanks leave the advice unsettled counts at its lowest advice.",
            ),
            _table(
                "Cancers by category",
                self.levels,
                "A nodule with blanks counts in its lowest category.",
                observed=".1%",
            ),
            _table(
                "Ranking and accuracy",
                self.accuracy(),
                "ROC areas with DeLong's 95% interval; guidelines are ranked by points where they have them.",
                brier=".4f",
                cancers_expected=",.0f",
            ),
            plots.roc_plot(
                "ROC curves", risks, points, "Each point is a guideline's biopsy advice, size included."
            ),
            _table(
                "Calibration of risk",
                self.calibration().rename({"rows": "nodules"}),
                "Nodules in groups of rising risk, with the 95% interval of the share observed.",
                **dict.fromkeys(("predicted", "observed", "low", "high"), ".1%"),
            ),
            plots.calibration_plot("Calibration", risks, bins=self._bins),
            _table(
                "Net benefit",
                self.net_benefit(),
                "Cancers found per nodule, less benign biopsies weighed by the odds of each threshold. "
                "It counts a small cancer as much as a large one.",
            ),
            plots.net_benefit_plot(
                "Decision curves", malignant, {RISK: self.risks[RISK]}, dict(self._fixed())
            ),
        ]


def audit(
    cohort: Cohort, model: RiskModel, thresholds: Sequence[float] = (), risk: np.ndarray | None = None
) -> Audit:
    """`risk` replaces the model's own, where that was fitted on these very nodules."""
    for threshold in thresholds:
        check_probability("threshold", threshold)
    thresholds = sorted({*(thresholds or THRESHOLDS), *filter(None, [model.threshold])})
    risks = {
        RISK: model.risks(cohort.design).risk if risk is None else risk,
        LIU: network().posteriors(cohort.nodules.columns),
    }
    ranks, advised, unsettled, levels = {}, {}, {}, []
    for key, rules in guidelines().items():
        scores = cohort.scores(key)
        place = scores.map(lambda score: score.low).array(rules.levels.index, int)
        ranks[rules.name] = scores.array(lambda score: score.points_range[0]) if rules.points else place
        advised[rules.name] = scores.array(lambda score: score.advices[0] == "biopsy", bool)
        unsettled[rules.name] = int(scores.array(lambda score: score.advice is None, bool).sum())
        optional = scores.array(lambda score: score.advices[0] == "consider_biopsy", bool)
        if optional.any():
            advised[f"{rules.name} + optional"] = advised[rules.name] | optional
        for number, level in enumerate(rules.levels):
            found = cohort.malignant[place == number]
            levels.append(
                {
                    "guideline": rules.name,
                    "category": level.category,
                    "nodules": len(found),
                    "cancers": int(found.sum()),
                    "observed": float(found.mean()) if len(found) else None,
                    "stated_risk": level.stated_risk,
                }
            )
    advised |= {f"risk from {_share(threshold)}": risks[RISK] >= threshold for threshold in thresholds}
    return Audit(cohort, thresholds, risks, ranks, advised, unsettled, pl.DataFrame(levels))


def _share(threshold: float) -> str:
    return f"{threshold * 100:g}%"


def _table(title: str, data: pl.DataFrame, caption: str, **formats: str) -> Table:
    def heading(name: str) -> str:
        return name.replace("_", " ").capitalize().replace("Roc", "ROC")

    return Table(
        title, data.rename(heading), caption, {heading(name): spec for name, spec in formats.items()}
    )

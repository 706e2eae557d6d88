"""What to do about a nodule: the chosen guideline's advice, and all that stands above it."""

from datetime import date
from typing import NamedTuple

from thyrokit.nodules.findings import read_data
from thyrokit.nodules.guidelines import ADVICE, Guideline
from thyrokit.nodules.scoring import Score

ADULT_AGE = 18
PET_BIOPSY_OVER_MM = 10
ALERT_COLUMNS = ("suspicious_nodes", "margin", "pet_avid", "tsh_low", "high_risk_history")
_JUDGEMENT = "thyrokit's judgement"


class Alert(NamedTuple):
    text: str
    effect: str  # on `advice`
    source: str


ALERTS = {
    "child": Alert(
        "Under 18: adult guidelines and risks do not apply. Refer for specialist review.",
        "No advice and no risk are given",
        _JUDGEMENT,
    ),
    "suspicious_nodes": Alert(
        "Suspicious lymph node: refer to a specialist, and sample the node whatever the nodule scores.",
        "Biopsy at any size",
        f"Sampling the node: ATA 2015. The rest: {_JUDGEMENT}",
    ),
    "extrathyroidal_extension": Alert(
        "Extrathyroidal extension: refer to a specialist at any size.", "Biopsy at any size", _JUDGEMENT
    ),
    "pet_avid": Alert(
        f"Focal uptake on PET: biopsy over {PET_BIOPSY_OVER_MM} mm, whatever the nodule scores.",
        f"Biopsy over {PET_BIOPSY_OVER_MM} mm",
        "The ACR's questions and answers on TI-RADS",
    ),
    "tsh_low": Alert(
        "Low TSH: scintigraphy comes before any biopsy, as a hot nodule seldom needs one.",
        "None",
        "Published summaries of the guidelines",
    ),
    "high_risk_history": Alert(
        "High-risk history: the size limits are for ordinary risk; consider biopsy or follow-up below them.",
        "None",
        _JUDGEMENT,
    ),
    "grown": Alert(
        "The nodule has grown significantly: review the need for biopsy.",
        "At least follow-up",
        f"What counts as growth: ACR TI-RADS. The effect: {_JUDGEMENT}",
    ),
    "possible": Alert(
        "The nodule may have grown: compare all three diameters with the earlier scan.", "None", _JUDGEMENT
    ),
}


class Plan(NamedTuple):
    advice: str | None
    text: str
    basis: str  # guideline, several_nodules, cytology, or the key of an alert


def is_child(age: float | None) -> bool:
    return age is not None and age < ADULT_AGE


def years_between(born: date, day: date) -> int:
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day))


def raised(
    child: bool, nodes: bool | None, margin: str | None, pet: bool | None, tsh_low: bool | None,
    history: bool | None, growth: str | None,
) -> tuple[str, ...]:  # fmt: skip
    """The keys of the alerts that apply, gravest first."""
    invades = margin == "extrathyroidal_extension"
    applies = (child, nodes, invades, pet, tsh_low, history, growth == "grown", growth == "possible")
    return tuple(key for key, holds in zip(ALERTS, applies, strict=True) if holds)


def plan(
    rules: Guideline, score: Score, outranked: bool, alerts: tuple[str, ...], bethesda: str | None,
    size_mm: float | None,
) -> Plan:  # fmt: skip
    if "child" in alerts:
        return Plan(None, "No adult advice is given under 18. Refer for specialist review.", "child")
    chosen = _by_cytology(bethesda) if bethesda else _by_guideline(rules, score, outranked)
    grave = [key for key in alerts if key in ("suspicious_nodes", "extrathyroidal_extension")]
    if grave and chosen.advice != "refer":
        chosen = Plan("biopsy", "Refer to a specialist, for biopsy at any size.", grave[0])
    elif "pet_avid" in alerts and not bethesda and chosen.advice != "biopsy":
        if size_mm is None:
            chosen = Plan(None, f"Depends on the size: biopsy over {PET_BIOPSY_OVER_MM} mm.", "pet_avid")
        elif size_mm > PET_BIOPSY_OVER_MM:
            chosen = Plan("biopsy", "Biopsy (FNA), because of the uptake on PET.", "pet_avid")
    if "grown" in alerts and chosen.advice == "none":
        chosen = Plan("follow_up", "No biopsy on its score, but follow it up because it has grown.", "grown")
    if "tsh_low" in alerts and chosen.advice in ADVICE[2:4] and not grave:
        chosen = chosen._replace(text=f"Scintigraphy first. If the nodule is not hot: {chosen.text}")
    return chosen


def _by_cytology(category: str) -> Plan:
    entry = read_data("bethesda")["categories"][category]
    text = f"Bethesda {category}, {entry['label']} (risk of cancer about {entry['risk']}): {entry['step']}."
    return Plan(entry["advice"], text, "cytology")


def _by_guideline(rules: Guideline, score: Score, outranked: bool) -> Plan:
    if not outranked:
        return Plan(score.advice, score.text, "guideline")
    if score.advice == "biopsy":
        why = f"It is of biopsy size, but only the {rules.most_biopsied} highest-scoring nodules are sampled."
        return Plan("follow_up", f"{score.high.wording('follow_up')} {why}", "several_nodules")
    why = f"Only the {rules.most_followed} highest-scoring nodules are followed."
    return Plan("none", f"No biopsy or follow-up of its own. {why}", "several_nodules")

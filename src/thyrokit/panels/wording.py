"""A record's codes and numbers in words, for the terminal and the pages alike."""

from typing import Any

from thyrokit.panels.analytes import HORMONES, analytes
from thyrokit.panels.reading.columns import yes_no_fields
from thyrokit.panels.rules.grid import pattern_labels

Record = dict[str, Any]

VERDICTS = {
    "adequate": "dose looks adequate",
    "under_treated": "under-treated",
    "over_treated": "over-treated",
    "tsh_lagging": "TSH lagging",
    "judge_by_ft4": "judge by FT4",
    "suppressed_as_intended": "TSH suppressed as intended",
    "not_suppressed": "TSH not suppressed",
    "irregular_adherence": "irregular doses likely",
}
INDICES = {
    "spina_gt": "SPINA-GT (pmol/s)",
    "spina_gd": "SPINA-GD (nmol/s)",
    "standardised_gd": "standardised GD",
    "tsh_index": "TSH index",
    "standardised_tsh_index": "standardised TSH index",
    "ttsi": "TTSI",
}
_CLASSES = {
    "no_comment": "nothing to comment on",
    "non_thyroidal_illness": "non-thyroidal illness",
    "replacement_adequate": "adequate replacement",
    "replacement_under": "under-replaced",
    "replacement_over": "over-replaced",
    "binding_protein": "binding-protein effect",
    "discordant": "discordant results",
}


def pattern_label(pattern: str | None, status: str = "ok", undecided: bool = False) -> str:
    if pattern:
        return pattern_labels()[pattern]
    if undecided:
        return "Subclinical or overt, by assay"
    return {"no_results": "No results", "error": "Not interpreted"}.get(status, "Newborn screen")


def headline(record: Record) -> str:
    label = pattern_label(record["pattern"], record["status"], bool(record["alternatives"]))
    return f"{label}; {VERDICTS[record['treatment']]}" if record["treatment"] else label


def class_label(name: str) -> str:
    return _CLASSES.get(name, name.replace("_", " "))


def percent(probability: float) -> str:
    return "under 1%" if probability < 0.005 else "over 99%" if probability >= 0.995 else f"{probability:.0%}"


def figure(number: float) -> str:
    """Three significant figures, and never an exponent."""
    return f"{number:.0f}" if abs(number) >= 100 else f"{float(f'{number:.3g}'):f}".rstrip("0").rstrip(".")


def value_text(result: Record) -> str:
    if result["value"] is None:
        return "positive" if result["flag"] == "high" else "negative"
    unit = "" if result["unit"] in (None, "ratio") else f" {result['unit']}"
    return f"{result['comparator'] or ''}{figure(result['value'])}{unit}"


def conventional_text(name: str, result: Record) -> str:
    """A T4 or T3 in its conventional unit, which may be the one that it was typed in."""
    test = analytes()[name]
    if name not in HORMONES or not test.conventional or result["unit"] is None:
        return ""
    value = result["value"] / test.factors[test.conventional]
    return value_text(result | {"value": value, "unit": test.conventional})


def interval_text(result: Record) -> str:
    low, high = result["low"], result["high"]
    if low is None or high is None:
        return "" if low is high else f"up to {figure(high)}" if low is None else f"from {figure(low)}"
    return f"{figure(low)}-{figure(high)}"


def measured(record: Record) -> list[tuple[str, Record]]:
    """Each result that the record has, with its label."""
    return [(analytes()[name].label, result) for name, result in record["results"].items() if result]


def patient_text(record: Record) -> str:
    """Age, sex and context: "54 years, F, on levothyroxine"."""
    age = record["age"]
    if age is None:
        said = None
    elif age >= 2 or age == 0:
        said = f"{int(age)} years"
    else:
        said = f"{int(age * 12 + 0.02)} months" if age >= 1 / 6 else f"{round(age * 365.25)} days"
    return ", ".join(
        filter(None, [said, record["sex"], *(yes_no_fields()[name] for name in record["context"])])
    )


def opinion_text(opinion: Record) -> str:
    if opinion["label"] is None:
        return f"withheld: {opinion['withheld']}"
    ranked = sorted(opinion["probabilities"].items(), key=lambda item: -item[1])
    shown = [ranked[0], *(item for item in ranked[1:3] if item[1] >= 0.1)]
    return ", ".join(f"{class_label(name)} ({percent(probability)})" for name, probability in shown)

"""Put a comment together: what was found and what it fits, what else bears on it, and what to do."""

from collections.abc import Iterable, Sequence
from functools import cache

from thyrokit.panels.analytes import analytes
from thyrokit.panels.intervals import LOW
from thyrokit.panels.measure import CENSORED, GROUPS, NO_CHILD_BAND

MOST_SENTENCES = 4


def compose(opening: str, results: str, context: Sequence[str], steps: Sequence[str]) -> str:
    """Clauses share a sentence only as far as they must, so that none is dropped."""
    parts = [opening.replace("{results}", results)]
    spare = MOST_SENTENCES - 1 - opening.count(". ") - bool(context) - bool(steps)
    for clauses in (context, steps):
        alone = max(min(spare, len(clauses) - 1), 0)
        parts += [*clauses[:alone], "; ".join(clauses[alone:])]
        spare -= alone
    return " ".join(part[0].upper() + part[1:] + "." * (part[-1] not in ".!?") for part in parts if part)


def listed(items: Iterable[str]) -> str | None:
    return ";".join(dict.fromkeys(item.replace(";", ",") for item in items)) or None


@cache
def results_in_words(codes: bytes) -> str:
    """The flags as a clause, from each group's flags, test and doubt, then suppression and blood spot."""
    *groups, suppressed, blood_spot = codes
    said: dict[str, list[str]] = {}
    for place, names in enumerate(GROUPS.values()):
        flags, test, doubt = groups[3 * place : 3 * place + 3]
        if flags:
            words = ["low", "normal", "high" if place else "raised"]
            if blood_spot:
                words = ["below the cut-off", "within the cut-off", "above the cut-off"]
            elif not place and suppressed and flags == LOW:
                words[0] = "suppressed"
            state = " or ".join(word for bit, word in enumerate(words) if flags >> bit & 1)
            if doubt == NO_CHILD_BAND:
                state = "unclassified for want of a child's interval"
            elif doubt == CENSORED:
                state = f"{state} (the report does not settle which)"
            elif " or " in state:
                state = f"{state} depending on the assay"
            said.setdefault(state, []).append(analytes()[names[test]].label)
    if not said:
        return "no result could be judged"
    (state, labels), *others = said.items()
    first = f"{_and(labels)} {'are' if labels[1:] else 'is'} {state}"
    rest = [
        f"{_and(labels)} {state}" if " " in state else f"{'' if labels[1:] else 'a '}{state} {_and(labels)}"
        for state, labels in others
    ]
    return f"{first}{',' * (' ' in state)} with {_and(rest)}" if rest else first


def _and(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if items[1:] else items[0]

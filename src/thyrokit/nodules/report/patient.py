"""Read what a report says of the patient rather than of one nodule."""

from thyrokit.nodules.report.clause import Clause
from thyrokit.nodules.report.sections import Sentence
from thyrokit.nodules.report.tokens import Token, kind_at

Answer = tuple[bool, list[tuple[int, int]]]


def suspicious_nodes(clauses: list[Clause]) -> Answer | None:
    """Yes if any node is called suspicious; no if nodes are denied or called normal, and none is in doubt."""
    answers: dict[bool | None, list[tuple[int, int]]] = {}
    for clause in clauses:
        if clause.about == "node" and not clause.has("if"):
            span = (clause.tokens[0].start, clause.tokens[-1].end)
            answers.setdefault(_node_verdict(clause), []).append(span)
    if True in answers:
        return True, answers[True]
    return (False, answers[False]) if False in answers and None not in answers else None


def _node_verdict(clause: Clause) -> bool | None:
    worries = [
        t for t in clause.tokens if t.kind == "suspicious" or t.text.startswith(("suspicious", "concerning"))
    ]
    node = next((token for token in clause.tokens if token.kind == "node"), clause.tokens[0])
    if node.denied or (worries and all(token.denied for token in worries)):
        return False
    if any(not token.denied and not token.earlier for token in worries):
        return True
    if clause.has("normal", "absent") and not clause.has("no", "not"):
        return False
    return (
        False
        if len(clause.tokens) <= 6 and kind_at(clause.tokens, len(clause.tokens) - 1) == "absent"
        else None
    )


def history(sentences: list[Sentence], name: str) -> Answer | None:
    """A yes-or-no column that any part of the report may state."""
    said: list[Token] = [
        token
        for sentence in sentences
        if sentence.section not in ("legend", "advice")
        and not any(t.kind == "if" for t in sentence.tokens[:1])
        for token in sentence.tokens
        if token.kind == "finding" and token.name == name and not token.hedged
    ]
    said = [token for token in said if not token.denied] or said
    return (not said[0].denied, [(token.start, token.end) for token in said]) if said else None

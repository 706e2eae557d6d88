"""Find each nodule and its findings in the text of an ultrasound report.

The stages, one module each: layout (with tables, sizes and tokens) gives sentences of tokens; senses and
scope mark them; clauses divides them by subject; linking hands each clause's statements to a nodule;
settle reduces those to findings.
"""

from thyrokit.errors import InputError
from thyrokit.nodules.report.earlier import mark_earlier, mark_limits
from thyrokit.nodules.report.layout import sentences
from thyrokit.nodules.report.linking import Linker
from thyrokit.nodules.report.nodule import ReportedNodule
from thyrokit.nodules.report.patient import history, suspicious_nodes
from thyrokit.nodules.report.scope import mark_scopes
from thyrokit.nodules.report.senses import settle_senses
from thyrokit.nodules.report.settle import settle

MOST_CHARACTERS = 50_000


def read_report(text: str) -> list[ReportedNodule]:
    """The thyroid nodules that one report describes, in order of first mention.

    What the report does not state is left out, and so is what it states doubtfully or in two ways; each
    nodule's ``problems`` then says why. Raises InputError for a text far longer than any report.

    Examples
    --------
    >>> [nodule] = read_report("Left lobe: a 1.2 x 0.9 cm solid nodule, without calcification.")
    >>> nodule.findings
    {'side': 'left', 'size_mm': (12.0, 9.0), 'composition': 'solid', 'foci': ['none']}
    """
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"The report has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Give one report at a time, or a table with a report in each row."
        )
    found = sentences(text)
    linker, clauses = Linker(), []
    for sentence in found:
        settle_senses(sentence.tokens)
        mark_scopes(sentence.tokens)
        mark_earlier(sentence.tokens)
        mark_limits(sentence.tokens)
        clauses += linker.read(sentence)
    kept = [settle(draft, text) for draft in linker.nodules()]
    answers = {name: history(found, name) for name in ("tsh_low", "high_risk_history")}
    answers["suspicious_nodes"] = suspicious_nodes(clauses)
    if len(kept) == 1:
        answers["pet_avid"] = history(found, "pet_avid")
    for nodule in kept:
        for name, answer in answers.items():
            if answer and name not in nodule.findings:
                nodule.findings[name], nodule.evidence[name] = answer[0], list(answer[1])
    return kept

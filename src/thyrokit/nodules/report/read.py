"""Find each nodule and its findings in the text of an ultrasound report.

The stages, in order:

1. lines, tables, layout, sections: the text becomes sentences, each in a section of the report.
2. tokens, sizes, lexicon: words become tokens, with the meanings listed in data/.
3. senses, scope, earlier: tokens are marked as a part's, denied, doubted or of an earlier study.
4. subjects, clauses, statements: a sentence is divided by what it is about.
5. relevance, unnamed, referents, linking: each clause's statements go to a draft of one nodule.
6. settle, patient: a draft becomes findings, or reasons for leaving them blank.
"""

from thyrokit.errors import InputError
from thyrokit.nodules.report.earlier import mark_earlier, mark_limits
from thyrokit.nodules.report.layout import sentences
from thyrokit.nodules.report.linking import Linker
from thyrokit.nodules.report.nodule import ReportedNodule
from thyrokit.nodules.report.patient import describe_patient, note_unclaimed, read_anywhere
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
    patient, nodules = _read(text)
    for nodule in nodules:
        nodule.findings |= patient.findings
        nodule.evidence |= {name: list(spans) for name, spans in patient.evidence.items()}
        nodule.problems += patient.problems
    return nodules


def read_patient(text: str) -> ReportedNodule:
    """What a report says of the patient and the lymph nodes, which matters even if it has no nodule."""
    return _read(text)[0]


def _read(text: str) -> tuple[ReportedNodule, list[ReportedNodule]]:
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"The report has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Give one report at a time, or a table with a report in each row."
        )
    found = sentences(text)
    linker, clauses = Linker(), []
    for sentence in found:
        for mark in (settle_senses, mark_scopes, mark_earlier, mark_limits):
            mark(sentence.tokens)
        clauses += linker.read(sentence)
    nodules = [settle(draft, text) for draft in linker.nodules()]
    if len(nodules) == 1:  # uptake named in the history can only be this nodule's
        read_anywhere(found, "pet_avid", nodules[0])
    note_unclaimed(text, found, nodules)
    return describe_patient(text, found, clauses), nodules

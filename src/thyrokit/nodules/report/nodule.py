"""What the reader returns for each nodule."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ReportedNodule:
    """One nodule, as a report describes it.

    Attributes
    ----------
    findings
        What the report states, under the column names of a nodule table; anything else has no key.
        ``size_mm`` and ``earlier_size_mm`` are tuples of one to three diameters in the order written,
        ``foci`` is a list, the yes-or-no columns are booleans, and the rest are strings.
    evidence
        For each finding, and for ``stated_level`` and ``stated_points``, the ``(start, end)`` of the
        words behind it, so that ``text[start:end]`` quotes them.
    stated_level
        The category that the report gives: ``TR4`` for ACR, else such as ``4``, ``4A``, ``high``, ``U3``.
    stated_system
        Whose category that is: ``acr``, ``ai``, ``eu``, ``k``, ``ata``, ``c``, ``bta``, or None if unclear.
    stated_points
        The total of points that the report gives.
    problems
        Sentences that say why something was left blank, or how doubtful words were read.
    """

    findings: dict[str, Any] = field(default_factory=dict)
    evidence: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    stated_level: str | None = None
    stated_system: str | None = None
    stated_points: int | None = None
    problems: list[str] = field(default_factory=list)

"""A report as plain text, for a terminal."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from thyrokit.evaluation.report import Listing, Section, Table

_WIDTH = 100


def as_text(sections: Sequence[Section]) -> str:
    """Paragraphs, tables and listings. Plots are left out, and so is any control character."""
    parts = []
    for section in sections:
        parts.append(f"{_printable(section.title)}\n{'=' * cell_len(section.title)}")
        for block in section.blocks:
            if isinstance(block, str):
                parts.append(_paragraph(block))
            elif isinstance(block, Table):
                parts.append(f"{_printable(block.title)}\n{_table(block)}\n{_paragraph(block.caption)}")
            elif isinstance(block, Listing):
                parts.append("\n".join(map(_printable, [block.title, *block.text.splitlines()])))
    return "\n\n".join(filter(None, (part.strip("\n") for part in parts)))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _paragraph(text: str) -> str:
    return textwrap.fill(_printable(text), _WIDTH, break_on_hyphens=False, break_long_words=False)


def _table(table: Table) -> str:
    rows = [list(map(_printable, row)) for row in [table.data.columns, *table.cells()]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    layout = list(zip(widths, table.numeric(), strict=True))

    def padded(cell: str, width: int, right: bool) -> str:
        space = " " * (width - cell_len(cell))
        return space + cell if right else cell + space

    lines = ("  ".join(padded(cell, *how) for cell, how in zip(row, layout, strict=True)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)

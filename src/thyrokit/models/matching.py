"""Finding a model's columns among a table's headers."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from thyrokit.errors import InputError
from thyrokit.formats.table import Table
from thyrokit.models.columns import Column
from thyrokit.models.spelling import name_key, split_unit, unit_key


@dataclass
class Match:
    headers: list[str | None]  # for each of the model's columns; None if the table lacks it
    unit_headers: list[str | None]  # the column beside it that gives its unit
    messages: list[str]


def find_header(table: Table, name: str, role: str) -> str:
    """The header that a person means by `name`. `role` is what it was wanted for, such as "--target"."""
    if name in table.columns:
        return name
    found = _named(table.columns, [name], lambda header: header) or _named(table.columns, [name], _bare)
    if len(found) == 1:
        return found[0]
    close = found or difflib.get_close_matches(name, table.columns)
    hint = f"Did you mean {listed(close)}?" if close else f"Its columns are {listed(table.columns)}."
    raise InputError(f"{role}: {table.name} has no column {name!r}. {hint}")


def recogniser(names: Iterable[str]) -> Callable[[str], bool]:
    """Tells the table reader which headers are wanted."""
    keys = {name_key(_bare(name)) for name in names}
    return lambda header: name_key(_bare(header)) in keys


def unit_headers(headers: Sequence[str]) -> dict[str, str]:
    """For each column that has one, the column that gives its unit, as `tsh_unit` does for `tsh`."""
    given = {
        found[1]: header for header in headers if (found := re.fullmatch("(.+)units?", name_key(header)))
    }
    return {header: given[key] for header in headers if (key := name_key(_bare(header))) in given}


def match_columns(
    columns: Sequence[Column], table: Table, renamed: Mapping[str, str], allow_missing: bool = False
) -> Match:
    """Match by name, whatever the order, letter case and spacing. `renamed` is {header: model's name}."""
    headers = _assign(columns, table, renamed)
    absent = [column for column, header in zip(columns, headers, strict=True) if header is None]
    if needed := [c.name for c in absent if c.need == "value" or (c.need == "column" and not allow_missing)]:
        essential = any(column.need == "value" for column in absent)
        raise InputError(
            f"{table.name} lacks {listed(needed)}, which the model needs. Add the column, or name it with "
            f"--map HEADER=NAME{'' if essential else ', or count it as blank with --allow-missing'}."
        )
    if len(absent) == len(columns):
        raise InputError(
            f"{table.name} has none of the model's columns: {listed([c.name for c in columns])}."
        )
    messages = [f"Not given, so counted as blank: {listed([c.name for c in absent])}."] if absent else []
    beside, units, assumed = unit_headers(table.columns), [], []
    for column, header in zip(columns, headers, strict=True):
        numeric = header is not None and column.kind == "number"
        units.append(beside.get(header) if header and numeric else None)
        if header is None or not numeric or name_key(header) == name_key(column.name):
            continue
        stated = split_unit(header)[1]
        if stated and column.unit and unit_key(stated) != unit_key(column.unit):
            raise InputError(
                f"{table.name}: the column {header!r} is in {stated}, and the model learned {column.label} in "
                f"{column.unit}. Convert the values, and name the column {column.name!r}."
            )
        if stated and not column.unit:
            messages.append(
                f"{header!r} states a unit and the training table did not: check that they agree."
            )
        elif column.unit and not stated and not units[-1]:
            assumed.append(f"{header} in {column.unit}")
    if assumed:
        messages.append(f"Where a cell states no unit, the model's is taken: {', '.join(assumed)}.")
    return Match(headers, units, messages)


def _assign(columns: Sequence[Column], table: Table, renamed: Mapping[str, str]) -> list[str | None]:
    headers: dict[str, str] = {}
    names = [column.name for column in columns]
    for header, name in renamed.items():
        meant = [name] if name in names else _named(names, [name], str) or _named(names, [name], _bare)
        if len(meant) != 1 or meant[0] in headers:
            raise InputError(f"--map: {name!r} must name one of the model's columns, once: {listed(names)}.")
        headers[meant[0]] = find_header(table, header, "--map")
    free = dict.fromkeys(header for header in table.columns if header not in headers.values())
    for name in names:
        if name not in headers and name in free:
            headers[name] = name
            del free[name]
    bare_names = [name_key(_bare(name)) for name in names]
    sharing = Counter(bare_names)
    for spell in (str, _bare):
        by_key = defaultdict(list)
        for header in free:
            by_key[name_key(spell(header))].append(header)
        for column, bare in zip(columns, bare_names, strict=True):
            # "size (mean)" and "size (worst)" are told apart by their brackets alone
            if column.name in headers or (spell is _bare and sharing[bare] > 1):
                continue
            keys = dict.fromkeys(map(name_key, [spell(column.name), *column.aliases]))
            found = [header for key in keys for header in by_key[key] if header in free]
            if len(found) > 1:
                raise InputError(
                    f"{table.name}: {listed(found)} could each be {column.name!r}. "
                    "Choose one with --map HEADER=NAME."
                )
            if found:
                headers[column.name] = found[0]
                del free[found[0]]
    return [headers.get(name) for name in names]


def _bare(header: str) -> str:
    return split_unit(header)[0]


def _named(headers: Iterable[str], names: Collection[str], spell: Callable[[str], str]) -> list[str]:
    keys = set(map(name_key, names))
    return [header for header in headers if name_key(spell(header)) in keys]


def listed(names: Sequence[object], most: int = 25) -> str:
    """Names for a message, quoted, and cut short if there are many."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest

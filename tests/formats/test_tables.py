import csv
import io
from contextlib import suppress
from datetime import date

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thyrokit import InputError
from thyrokit.formats import delimited, limits
from thyrokit.formats.tables import FAULT, ROW, read_table


def table(source, **options):
    source = source.encode() if isinstance(source, str) else source
    return read_table(source, known=lambda header: header.lower() in ("id", "tsh", "ft4"), **options)


def cells(source, **options):
    return table(source, **options).collect().drop(ROW, FAULT).to_dicts()


def values(source, column="tsh"):
    read = table(source)
    return read.numbers(read.collect()[column])["value"].to_list()


def workbook(sheets, change=lambda sheet: None):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        change(sheet)
    book.save(stream)
    return stream.getvalue()


def parquet(frame):
    stream = io.BytesIO()
    frame.write_parquet(stream)
    return stream.getvalue()


CLEAN = [{"id": "00123", "tsh": "2.5"}, {"id": "7", "tsh": None}]
TYPED = {"id": ["00123", "7"], "tsh": [2.5, None]}
SPELLINGS = {
    "byte-order mark": "\ufeffid,tsh\r\n00123,2.5\r\n7,\r\n",
    "UTF-16": "id\ttsh\n00123\t2.5\n7\t\n".encode("utf-16"),
    "old line ends": "id|tsh\r00123|2.5\r7\r",
    "title and empty rows": "Results, March\n\nid,tsh\n\n00123,2.5\n,\n7,\n",
    "sep line": "sep=;\nid;tsh\n00123;2.5\n7;\n",
    "padding": ' id , tsh ,\n ="00123" , "2.5" ,\n7,"",\n',
    "trailing separator": "id,tsh\n00123,2.5,\n7,,\n",
    "repeated header": "id,tsh\n00123,2.5\n\ufeffid,tsh\n7,\n",
    "JSON": '{"panels": [{"id": "00123", "tsh": 2.5}, {"id": 7}]}',
    "JSON Lines": '{"id": "00123", "tsh": 2.5}\n\n{"tsh": null, "id": 7}\n',
    "ARFF": "% c\n@relation r\n@attribute id string\n@attribute tsh real\n@data\n'00123',2.5\n7,?\n",
    "Excel": workbook({"a": [["Title"], [], ["id", "tsh"], ["00123", 2.5], [7]]}),
    "Parquet": parquet(pl.DataFrame(TYPED)),
    "columns": TYPED,
    "pandas": pd.DataFrame(TYPED).set_index("id"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_way_of_saving_a_table_gives_the_same_cells(name):
    assert cells(SPELLINGS[name]) == CLEAN


@pytest.mark.parametrize("text", ["µIU/mL", "TSH (µIU/mL) café", "Müller, Größe", "0.4–4.0 µg", "José Muñoz"])
def test_windows_text_is_decoded(text):
    assert cells(f"id;note\n1;{text}\n".encode("cp1252"))[0]["note"] == text


def test_decimal_commas_are_not_thousands():
    assert values("tsh;ft4\n2,45;14,2\n") == [2.45]
    assert values("tsh\n2,45\n3\n") == [2.45, 3]


@pytest.mark.parametrize(
    ("cell", "other", "expected"),
    [("1,250", "2,5", 1.25), ("1,250", "2.5", 1250), ("1,250", "2", None), ("1.250", "2,5", None),
     ("1.954", "2", 1.954)],
)  # fmt: skip
def test_a_mark_before_three_digits_is_settled_by_the_column(cell, other, expected):
    assert values(f"id;tsh\n1;{cell}\n2;{other}\n")[0] == expected


def test_typed_numbers_are_never_doubtful_and_prove_no_mark():
    assert values([{"tsh": 1.954}, {"tsh": "2,45"}, {"tsh": "3,1"}]) == [1.954, 2.45, 3.1]
    assert values([{"tsh": 2.5}, {"tsh": "1,250"}]) == [2.5, None]


def test_evidence_in_a_later_batch_counts():
    read = table("tsh;day\n1,250;01/02/2024\n" + "2;\n" * 100_000 + "2,5;13/02/2024\n")
    first = next(read.batches(1))
    assert read.numbers(first["tsh"])["value"][0] == 1.25
    assert read.dates(first["day"])["value"][0].month == 2


@pytest.mark.parametrize("row", ["2,2,45,14,x\n", "2,2,45,14,\n", "2,2,45,14,", "2,1"])
def test_a_shifted_or_cut_row_is_a_fault_of_its_own(row):
    frame = table("id,tsh,ft4,notes\n1,2.5,14,\n" + row).collect()
    assert frame[FAULT].is_not_null().to_list() == [False, True]


def test_stray_quotes_swallow_no_rows_but_real_line_breaks_stay():
    frame = table('id,tsh,notes\n1,2,"big\n2,3,\n3,4,5"\n4,5,"tired,\ncold, slow, sad"\n').collect()
    assert frame["id"].to_list() == ["1", "2", "3", "4"]
    assert frame["notes"][3] == "tired,\ncold, slow, sad"


def test_rows_keep_their_numbers_across_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE", 16)
    monkeypatch.setattr(delimited, "_BLOCK", 21)
    text = "Title\nid,tsh,notes\n" + "".join(f'{n},2,"a\nb"\n\n{n + 2},3,\n' for n in range(3, 150, 3))
    frame = table(text).collect()
    assert frame.height == 98
    assert frame[ROW].to_list() == frame["id"].cast(int).to_list()


def test_no_column_is_lost_for_want_of_a_name():
    assert cells("id,,x,x\n1,2,3,4\n") == [{"id": "1", "column 2": "2", "x": "3", "x (column 4)": "4"}]


def test_json_lists_are_joined_objects_dotted_and_bad_lines_kept_apart():
    frame = table('{"foci": ["a", "b"], "p": {"age": 5}}\n{"foci": \n{"foci": 1, "foci": 2}\n').collect()
    assert frame.select("foci", "p.age").row(0) == ("a;b", "5")
    assert frame[FAULT].is_not_null().to_list() == [False, True, True]


def test_arff_quotes_missing_values_and_sparse_rows():
    text = "@relation r\n@attribute n numeric\n@attribute a { low, high }\n@attribute b {'no', 'not known'}\n"
    rows = [tuple(row.values()) for row in cells(text + "@data\n?, low, 'not known'\n{1 high}\n")]
    assert rows == [(None, "low", "not known"), ("0", "high", "no")]


def test_excel_cells_read_as_they_are_shown():
    def style(sheet):
        sheet["B2"].number_format, sheet["E2"].number_format = "00000", "0%"

    rows = [[None, "id", "tsh", "day", "uptake"], [None, 123, "#DIV/0!", date(2024, 3, 15), 0.35]]
    assert cells(workbook({"a": rows}, style)) == [
        {"id": "00123", "tsh": "#DIV/0!", "day": "2024-03-15", "uptake": "35%"}
    ]


def test_no_sheet_is_ignored_in_silence():
    results, notes = [["id", "tsh"], [1, 2]], [["About", "this"], ["some", "words"]]
    assert "'Notes'" in table(workbook({"Notes": notes, "May": results})).messages[0]
    both = workbook({"May": results, "June": [["id", "tsh"], [3, 4]]})
    assert cells(both, sheet="june") == [{"id": "3", "tsh": "4"}]
    with pytest.raises(InputError, match="--sheet"):
        table(both)


def test_text_in_a_workbook_is_as_doubtful_as_in_csv():
    assert values(workbook({"a": [["tsh"], ["3.400"], ["2,5"], [12]]})) == [None, 2.5, 12]
    assert values(workbook({"a": [["tsh"], [1.954], ["2,5"], ["3,5"]]})) == [1.954, 2.5, 3.5]


def test_a_row_of_units_joins_the_header_and_a_total_is_no_record():
    rows = [["id", "ft4"], ["", "ng/dL"], ["1", "1.2"], ["Total", "1.2"]]
    for source in ("".join(",".join(row) + "\n" for row in rows), workbook({"a": rows})):
        frame = table(source).collect()
        assert frame.row(0, named=True) == {"id": "1", "ft4 (ng/dL)": "1.2", ROW: 3, FAULT: None}
        assert "totals" in frame[FAULT][1]


REFUSED = {
    "is empty": b"",
    "not a text file": bytes(range(256)) * 9,
    "no header": "1,2.5\n2,3.5\n",
    "both called 'tsh'": "tsh,tsh\n1,2\n",
    "second header": "tsh,ft4\n1,12\nft4,tsh\n12,1\n",
    "nested": "[" * 100_000,
    "not valid JSON": '[{"tsh": 2',
    "line of over": "a" * (limits.LINE + 100_000),
    "columns": "a," * 30_000,
    "as a workbook": SPELLINGS["Excel"][:-200],
    "as Parquet": SPELLINGS["Parquet"][:-20],
    "cells": workbook({"a": [["id"]]}, lambda sheet: sheet.cell(1_000_000, 16_000, 1)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(InputError, match=cause):
        cells(REFUSED[cause])


def test_files_that_unpack_past_the_limit_are_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED", 10_000)
    for content in (workbook({"a": [["x" * 20_000]]}), parquet(pl.DataFrame({"a": ["x" * 20_000]}))):
        with pytest.raises(InputError, match="unpack"):
            table(content)


@given(st.lists(st.text('ab ,;"\té', max_size=6), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(notes, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("id", "notes"), *enumerate(notes)])
    assert [row["notes"] for row in cells(stream.getvalue())] == [note.strip() or None for note in notes]


@pytest.mark.parametrize(
    "name", [name for name, source in SPELLINGS.items() if isinstance(source, str | bytes)]
)
@given(
    st.integers(0, 10_000), st.integers(0, 3), st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b","])
)
def test_a_damaged_file_is_read_or_refused(name, place, removed, added):
    content = SPELLINGS[name].encode() if isinstance(SPELLINGS[name], str) else SPELLINGS[name]
    place %= len(content)
    with suppress(InputError):
        read = table(content[:place] + added + content[place + removed :])
        assert read.collect().columns == [*read.columns, ROW, FAULT]

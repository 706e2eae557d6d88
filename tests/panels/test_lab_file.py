"""A laboratory's own settings."""

import re

import pytest

import thyrokit
from thyrokit import InputError

# What sites have stored under format version 1 must go on working: add to this text, and never change it.
VERSION_1 = """
version = 1
assay = "roche"
date_order = "dmy"
[units]
ft4 = "ng/dL"
[intervals.tsh]
unit = "mU/L"
low = 0.5
high = 3.5
children = [[1, 1.0, 9.0], [18, 0.6, 6.0]]
trimesters = [[0.02, 2.5], [0.3, 3.0], [0.3, 3.0]]
source = "Our own study"
[intervals.tpo]
unit = "IU/mL"
high = 34
[columns]
"Result 2" = "ft4"
"Old TSH" = "ignore"
[codes]
B12 = "tsh"
[limits]
urgent_tsh = 100
retest_weeks = 12
[wording.steps.same_day]
says = "telephone the duty biochemist"
[wording.pattern.euthyroid]
says = "{results}: euthyroid."
steps = ["no action"]
"""


@pytest.fixture
def settings(tmp_path):
    def write(text):
        (tmp_path / "site.toml").write_text(text)
        return tmp_path / "site.toml"

    return write


def test_a_version_1_file_sets_everything_that_it_names(panel, settings):
    lab = settings(VERSION_1)
    record = panel(lab=lab, tsh=3.8, tpo=50, collected="01/02/2026", **{"Result 2": 1.2, "Old TSH": 9})
    assert (record["pattern"], record["problems"], record["collected"].month) == (
        "subclinical_hypothyroid",
        [],
        2,
    )
    assert [record["results"][test]["interval_source"] for test in ("tsh", "ft4", "tpo")] == ["lab"] * 3
    assert "in 12 weeks" in record["comment"]
    assert panel(lab=lab, tsh=5.5, age=9)["pattern"] == "normal_tsh_only"
    assert panel(lab=lab, tsh=2.8, gestation_weeks=10)["pattern"] == "raised_tsh_only"
    assert panel(lab=lab, tsh=0.2, gestation_weeks=20)["pattern"] == "low_tsh_only"
    assert panel(lab=lab, tsh=80)["urgency"] == "soon"
    assert panel(lab=lab, tsh=100)["next_steps"][0] == "Telephone the duty biochemist"
    assert panel(lab=lab, tsh=2, ft4=1.2)["comment"] == "TSH and FT4 are normal: euthyroid. No action."
    long = b"patient,date,code,value\nA,2026-01-05,B12,7\n"
    assert thyrokit.interpret(long, lab=lab)["pattern"][0] == "raised_tsh_only"


def test_one_laboratorys_settings_do_not_leak_into_anothers(panel, settings):
    assert panel(lab=settings(VERSION_1), tsh=80)["urgency"] == "soon"
    assert panel(lab="roche", tsh=80)["urgency"] == "urgent"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("version = 2", "version"),
        ('assey = "roche"', "assey"),
        ('assay = "ortho"', "assay"),
        ('[units]\nft4 = "mg"', "units.ft4"),
        ('[intervals.ft5]\nunit = "pmol/L"', "intervals.ft5"),
        ("[intervals.ft4]\nlow = 12\nhigh = 22", "intervals.ft4.unit"),
        ('[intervals.ft4]\nunit = "pmol/L"\nlow = 22\nhigh = 12', "intervals.ft4.high"),
        ('[intervals.ft4]\nunit = "pmol/L"\nlow = 0.8\nhigh = 1.8', "intervals.ft4.high"),
        ('[intervals.ft4]\nunit = "pmol/L"\nhigh = 22', "intervals.ft4.low"),
        ('[columns]\nx = "ft5"', "columns.x"),
        ('[codes]\nx = "age"', "codes.x"),
        ("[limits]\nurgent_tsg = 5", "limits.urgent_tsg"),
        ('[limits]\nurgent_tsh = "high"', "limits.urgent_tsh"),
        ('[wording.steps.nope]\nsays = "x"', "wording.steps.nope"),
        ('[wording.steps.same_day]\nsays = "{name}"', "wording.steps.same_day.says"),
    ],
)
def test_a_bad_file_is_refused_with_the_key_at_fault(panel, settings, text, key):
    with pytest.raises(InputError, match=f"site.toml, key {re.escape(key)}:"):
        panel(lab=settings(text), tsh=2)


def test_the_starter_works_as_written_and_with_every_line_in_use(cli, panel, tmp_path):
    path = tmp_path / "site.toml"
    assert cli("lab-file", "-o", path, "--assay", "beckman", "--units", "conventional").exit_code == 0
    assert panel(lab=path, tsh=2, ft4=0.8)["pattern"] == "euthyroid"
    assert cli("lab-file", "-o", path).exit_code == 2
    path.write_text(re.sub(r'(?m)^# (?=\[|[\w" ]+ = )', "", path.read_text()))
    assert "Telephone" in panel(lab=path, tsh=90)["comment"]

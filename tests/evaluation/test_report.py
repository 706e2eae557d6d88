import base64
import math
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from thyrokit import InputError
from thyrokit.evaluation import plots, roc
from thyrokit.evaluation.report import Listing, Section, Table, html_report, write_report
from thyrokit.evaluation.text import as_text

ODD = r"_a $\x$ <b>&"
TRUTH, RISK = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.8, 0.9]
PAIRS = {ODD: (TRUTH, RISK), "other": (TRUTH, RISK[::-1])}


def words(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize(
    "plot",
    [
        plots.roc_plot("t", PAIRS, points={"sign": (0.1, 0.5)}),
        plots.precision_recall_plot("t", PAIRS),
        plots.calibration_plot("t", PAIRS),
        plots.net_benefit_plot("t", TRUTH, risks={ODD: RISK}, rules={"rule": TRUTH}),
        plots.line_plot("t", {ODD: ([1, 100], [1, 2]), "b": ([1, 9], [3, 4])}, "x", "y", True, True),
        plots.bar_plot(
            "t", ["a", "b\x1b甲"], {ODD: [1, math.nan], "d": [2, 3]}, intervals={"d": ([1, 2], [3, 4])}
        ),
        plots.confusion_plot("t", [[5, 1], [0, 0]], [ODD, "b"]),
    ],
)
def test_labels_stay_text(plot):
    shown = words(plot.svg())

    assert any(text.startswith(ODD) for text in shown)
    assert not any("mathdefault" in text for text in shown)


def test_a_plot_is_the_same_file_each_time():
    plot = plots.roc_plot("t", PAIRS)

    assert plot.svg() == plot.svg()
    assert f"{ODD} (0.889)" in words(plot.svg())  # eight of nine pairs are in order
    assert plot.png().startswith(b"\x89PNG")


def test_a_class_with_no_rows_does_not_stop_a_plot():
    for make in plots.roc_plot, plots.precision_recall_plot, plots.calibration_plot:
        assert any("rare" in text for text in words(make("t", {"rare": ([0, 0], [0, 0])}).svg()))


def test_a_long_curve_is_thinned_without_changing_its_area():
    rng = np.random.default_rng(0)
    truth = rng.random(50_000) < 0.3
    scores = rng.normal(truth)

    data = plots.roc_plot("t", {"a": (truth, scores)}).data

    assert len(data) < 2100
    area = np.trapezoid(data["true_positive_rate"], data["false_positive_rate"])
    assert area == pytest.approx(roc.auc(truth, scores), abs=1e-4)


def test_the_page_escapes_text_and_needs_no_other_file():
    tag = "<i>x</i>"
    blocks = [tag, Table(tag, pl.DataFrame({tag: [tag]}), tag), Listing(tag, tag), plots.roc_plot(tag, PAIRS)]

    page = html_report(tag, [Section(tag, blocks)], tag)

    assert "<i>" not in page
    assert "&lt;i&gt;x" in page
    [source] = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert "Sensitivity" in words(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))


def test_the_data_behind_each_block_is_written_inside_the_folder(tmp_path):
    table = Table("../Größe", pl.DataFrame({"name": ["=1+1"], "x": [1 / 3]}), formats={"x": ".0%"})
    matrix = plots.confusion_plot("Matrix", [[5, 1], [0, 2]], ["a", "b"])

    page = write_report(tmp_path / "new", "Title", [Section("One", [table, table, matrix], "../part")])

    assert "33%" in page.read_text()
    written = {path.name: path for path in (tmp_path / "new" / "part").iterdir()}
    assert sorted(written) == ["plot-matrix.csv", "table-groe-2.csv", "table-groe.csv"]
    assert pl.read_csv(written["table-groe.csv"]).row(0) == ("'=1+1", 1 / 3)
    assert pl.read_csv(written["plot-matrix.csv"]).row(1) == ("a", "b", 1)


def test_a_file_in_the_way_of_the_folder(tmp_path):
    (tmp_path / "taken").touch()

    with pytest.raises(InputError, match="a file has that name"):
        write_report(tmp_path / "taken", "Title", [])


def test_text_is_aligned_and_has_no_control_characters():
    table = Table("T", pl.DataFrame({"name": ["甲", "b\x1b[2J"], "n": [1200, None], "x": [math.nan, 0.5]}))

    text = as_text([Section("Head", ["Words.", table, plots.roc_plot("unseen", PAIRS)])])

    assert text.splitlines() == [
        "Head", "====", "", "Words.", "", "T",
        "name       n      x",
        "-----  -----  -----",
        "甲     1,200",
        "b [2J         0.500",
    ]  # fmt: skip


def test_describing_a_plot_loads_neither_matplotlib_nor_scikit_learn():
    code = (
        "import sys; from thyrokit.evaluation import metrics, plots, release, text;"
        "plots.roc_plot('t', {'a': ([0, 1], [0, 1])}); print({'matplotlib', 'sklearn'} & set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

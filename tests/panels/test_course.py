from itertools import combinations
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

import thyrokit
from thyrokit import InputError
from thyrokit.panels.course import course


def panels(*rows, patient="A"):
    names = ("collected", "tsh", "ft4", "ft4_range")
    return thyrokit.interpret([{"patient": patient, **dict(zip(names, row, strict=False))} for row in rows])


def test_results_are_plotted_in_order_of_time(examples):
    data = course(thyrokit.interpret(examples / "results-long.csv").reverse(), "P100").data
    assert data.filter(test="tsh")["value"].to_list() == [11.8, 14.6, 6.9, 2.4, 1.9]


def test_ft4_is_not_joined_across_a_change_of_interval():
    records = panels(
        *[(f"2024-0{n}-01", 2, "14 pmol/L", "12-22" if n < 3 else "7.9-14.4") for n in (1, 2, 3)]
    )
    figure = Figure(layout="constrained")
    course(records).draw(figure)
    joined = [
        [len(line.get_xdata()) for line in axes.lines if line.get_linestyle() == "-"] for axes in figure.axes
    ]
    assert joined == [[3], [2, 1]]


def test_labels_of_crowded_samples_do_not_overlap():
    days = ("2021-01-05", "2021-02-01", "2021-02-21", "2021-03-15", "2024-01-01")
    values = (90, 48, 30, 29, 14)
    figure = Figure(figsize=(7.2, 5), layout="constrained")
    course(panels(*((day, 2, f"{ft4} pmol/L") for day, ft4 in zip(days, values, strict=True)))).draw(figure)
    figure.draw_without_rendering()
    for axes in figure.axes:
        boxes = [text.get_window_extent() for text in axes.texts]
        assert len(boxes) > 1
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_the_svg_keeps_limits_and_names_as_text():
    plot = course(panels(("2024-01-01", "<0.01"), ("2024-02-01", "0"), (None, "3"), patient="<b>$x$"))
    assert {"Patient <b>$x$", "<0.01"} <= {node.text for node in ElementTree.fromstring(plot.svg()).iter()}
    assert "want of a date: 1 of 3" in plot.caption


def test_what_cannot_be_plotted_is_named(examples):
    records = thyrokit.interpret(examples / "results-long.csv")
    for arguments, message in [
        ((records,), "several patients, such as 'P100'"),
        ((records, "P1"), "no patient 'P1'"),
        ((panels((None, "2")),), "no dated"),
        ((thyrokit.interpret({"tsh": 2}),), "No result names its patient"),
    ]:
        with pytest.raises(thyrokit.InputError, match=message):
            course(*arguments)


def test_the_command_writes_a_picture(cli, examples, tmp_path):
    arguments = ("course", examples / "results-long.csv", "--patient", "P200", "-o")
    assert cli(*arguments, tmp_path / "plot.png").exit_code == 0
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert cli(*arguments, tmp_path / "plot.csv").exit_code == 2


def test_a_placeholder_id_is_not_plotted_as_one_patient():
    rows = [{"patient": "unknown", "collected": f"2026-0{month}-01", "tsh": month} for month in (1, 5)]
    with pytest.raises(InputError, match="placeholder"):
        course(thyrokit.interpret(rows))

"""Pictures of a fitted neuro-fuzzy classifier whose columns are all numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from thyrokit.evaluation.canvas import GREY, INK, Plot, colour, label
from thyrokit.models.predictors.neuro_fuzzy import NeuroFuzzy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWN_INPUTS = 4
_LAYERS = (
    "Inputs",
    "Gaussian\nmemberships",
    "Hedges",
    "Rules\n(product)",
    "Class\nsums",
    "Shares of\nthe total",
)


def membership_plot(
    title: str, rules: NeuroFuzzy, X: np.ndarray, names: Sequence[str], classes: Sequence[str]
) -> Plot:
    """A panel for each column of `X` that is not yes or no, with a curve for each rule."""
    columns = rules.encoding["source"][~rules.yes_no]
    grids = {j: np.linspace(X[:, j].min(), np.quantile(X[:, j], 0.995), 200) for j in columns}
    curves = {j: rules.memberships(j, grid) for j, grid in grids.items()}

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
        panels[0].set(ylabel="Membership", ylim=(-0.03, 1.03))
        for axes, j in zip(panels, columns, strict=True):
            lines = {
                k: axes.plot(grids[j], y, color=colour(k))[0]
                for k, y in zip(rules.rule_class, curves[j].T, strict=True)
            }
            axes.set_xlabel(label(names[j]))
        figure.legend(
            lines.values(), [classes[k] for k in lines], loc="outside upper center", ncols=len(lines)
        )

    data = pl.concat(
        pl.DataFrame(
            {"column": names[j], "rule": rule + 1, "class": classes[k], "value": grids[j], "membership": y}
        )
        for j in columns
        for rule, (k, y) in enumerate(zip(rules.rule_class, curves[j].T, strict=True))
    )
    caption = "With the hedges applied; only the curves' ratios matter. Yes-or-no features are not drawn."
    return Plot(title, data, draw, (max(6.4, 0.6 + 1.8 * len(columns)), 2.4), caption)


def diagram(
    title: str, rules: NeuroFuzzy, names: Sequence[str], importance: np.ndarray, classes: Sequence[str]
) -> Plot:
    """The classifier as a layered network, with its most important inputs drawn."""
    drawn = np.argsort(-importance, kind="stable")[:_DRAWN_INPUTS]
    count = len(rules.centres)

    def heights(nodes: int) -> np.ndarray:
        return 1 - (np.arange(nodes) + 0.5) / nodes

    def draw(figure: "Figure") -> None:
        axes = figure.add_subplot(xlim=(-1.1, 6.9), ylim=(0, 1.12))
        axes.axis("off")

        def node(x: float, y: float, text: str, edge: str, came_from: Sequence[float]) -> None:
            for start in came_from:
                axes.plot([x - 1, x], [start, y], color=edge, linewidth=0.8, alpha=0.7, zorder=1)
            axes.plot(x, y, "o", markersize=19, markerfacecolor="white", markeredgecolor=edge)
            axes.text(x, y, text, ha="center", va="center")

        inputs, rule_heights, outputs = heights(len(drawn)), heights(count), heights(len(classes))
        memberships = heights(len(drawn) * count).reshape(len(drawn), count)
        for j, y in zip(drawn, inputs, strict=True):
            node(0, y, "x", GREY, [])
            axes.text(-0.25, y, label(names[j]), ha="right", va="center")
        for rule, k in enumerate(rules.rule_class):
            for start, y in zip(inputs, memberships[:, rule], strict=True):
                node(1, y, "μ", colour(k), [start])
                node(2, y, "p", colour(k), [y])
            node(3, rule_heights[rule], "Π", colour(k), memberships[:, rule].tolist())
        for k, y in enumerate(outputs):
            node(4, y, "Σ", colour(k), rule_heights[rules.rule_class == k].tolist())
            node(5, y, "÷", GREY, outputs.tolist())
            axes.text(5.25, y, label(classes[k]), va="center")
        for x, layer in enumerate(_LAYERS):
            axes.text(x, 1.07, layer, ha="center", va="center", color=INK, size=9)

    data = pl.DataFrame(
        {
            "rule": np.repeat(np.arange(count) + 1, len(names)),
            "class": np.repeat(np.array(classes)[rules.rule_class], len(names)),
            "column": list(names) * count,
            "scaled_centre": rules.centres.ravel(),
            "scaled_width": rules.widths.ravel(),
            "hedge": rules.hedges.ravel(),
        }
    )
    caption = (
        f"{len(drawn)} of the {len(names)} inputs are drawn. Each membership is raised to the power of its "
        "hedge, and a rule multiplies them."
    )
    return Plot(title, data, draw, (7.8, 0.8 + 0.33 * len(drawn) * count), caption)

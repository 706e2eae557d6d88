"""A plot that is drawn only when asked for, and the one look that all plots share."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which the common kinds of colour blindness can tell apart, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^DvPX"
INK, GREY, FAINT = "#222B33", "#7A858F", "#E4E8EC"

_LOOK: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9.5,
    "font.size": 9.5,
    "grid.color": FAINT,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for any script
    "svg.hashsalt": "thyrokit",  # the same plot gives the same file
    "text.color": INK,
    "text.parse_math": False,  # a label may hold dollar signs
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}


@dataclass(frozen=True)
class Plot:
    """A picture and the numbers behind it. `draw` fills an empty figure of `size` inches."""

    title: str
    data: pl.DataFrame
    draw: Callable[["Figure"], None]
    size: tuple[float, float] = (6.4, 3.8)
    caption: str = ""

    def svg(self) -> bytes:
        """The picture as SVG, without its title and caption."""
        return self._render(format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))

    def png(self, dpi: int = 110) -> bytes:
        """The picture as PNG, without its title and caption."""
        return self._render(format="png", dpi=dpi, metadata={"Software": None})

    def _render(self, **options: Any) -> bytes:
        import matplotlib
        from matplotlib.figure import Figure

        stream = io.BytesIO()
        with matplotlib.rc_context(_LOOK), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure(figsize=self.size, layout="constrained")
            self.draw(figure)
            figure.savefig(stream, **options)
        return stream.getvalue()


def colour(number: int) -> str:
    """The colour of a plot's nth series."""
    return COLOURS[number % len(COLOURS)]


def stroke(number: int) -> dict[str, Any]:
    """The colour and dashes of a plot's nth line."""
    return {"color": colour(number), "linestyle": DASHES[number // len(COLOURS) % len(DASHES)]}


def label(text: object, width: int = 44) -> str:
    """A user's text as one short line that XML can hold."""
    line = "".join(c if c.isprintable() else " " for c in str(text))
    return line if len(line) <= width else f"{line[: width // 2]}…{line[1 - width // 2 :]}"

"""`compare`: every method on one sample, as a table and as small multiples."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from math import isnan, nan
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from bwlib._api.axes import Axis, validate_pooled_sample
from bwlib._api.findings import build_findings
from bwlib._api.kde import KernelEstimate
from bwlib._api.options import validate_boolean
from bwlib._api.plot_options import build_axis_density, validate_plot_limits
from bwlib._api.selector import MethodLike, Selector
from bwlib._data.domain import UNBOUNDED
from bwlib._data.validation import Bounds
from bwlib._plotting.axis_density import AxisDensity
from bwlib._plotting.panels import Panel, draw_panels
from bwlib._selectors.options import Selection
from bwlib._selectors.prepared_sample import PreparedSample
from bwlib._selectors.registry import METHODS

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_COLUMN_NAMES = ("method", "h", "note", "description")
_COLUMN_ALIGNMENTS = ("left", "right", "left", "left")


def _try_selector(selector: Selector, prepared: PreparedSample) -> Selection[float]:
    """Return the selection, or NaN and the reason if the method fails on this sample."""
    try:
        return selector.select(prepared)
    except (ValueError, ArithmeticError) as error:
        return Selection(nan, (f"failed: {str(error) or type(error).__name__}",))


class Comparison(Mapping[str, float]):
    """A mapping from methods to their bandwidths that prints as a table, as `compare` returns it.

    A method that failed has the bandwidth NaN.

    Attributes
    ----------
    notes : dict
        For each method that warned or failed, the reason.
    kernel : str
        The kernel's name.
    recording : Findings
        The rounding, heaping and point masses of the data, which only ``"auto"`` allows for.
    """

    def __init__(self, prepared: PreparedSample, selectors: dict[str, Selector]) -> None:
        self._prepared = prepared
        self._methods = {name: selector.method for name, selector in selectors.items()}
        self._options = next(iter(selectors.values())).options
        self.kernel = self._options.kernel.name
        # The order saves memory: the peak of detecting the coarsening, for `auto`, comes before
        # the others sort the sample, or after their larger reflected sample is freed.
        is_reflected = prepared.variable.bounds != UNBOUNDED
        names = sorted(
            selectors, key=lambda name: self._methods[name].allows_for_coarsening == is_reflected
        )
        results = {}
        for name in names:
            selector = selectors[name]
            if selector.method.allows_for_coarsening:
                prepared.release_reflected_sample()
            results[name] = _try_selector(selector, prepared)
        prepared.release_reflected_sample()
        self._bandwidths = {name: results[name].h for name in selectors}
        notes = {name: ". ".join(results[name].warnings) for name in selectors}
        self.notes = {name: note for name, note in notes.items() if note}
        self.recording = build_findings(prepared)

    def __getitem__(self, method: str) -> float:
        return self._bandwidths[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self._bandwidths)

    def __len__(self) -> int:
        return len(self._bandwidths)

    def _format_heading(self) -> list[str]:
        """Return the title, and a line on the coarsening if there is any."""
        sample = self._prepared.variable.sample
        size_label = "n" if sample.importance is None else "effective n"
        title = f"Bandwidths for the {self.kernel} kernel, {size_label} = {sample.n:,.0f}"
        return [title, f"As recorded: {self.recording}"] if str(self.recording) else [title]

    def _number_footnotes(self) -> dict[str, str]:
        """Return the marker of each different note, since many methods fail for one reason."""
        return {note: f"[{i}]" for i, note in enumerate(dict.fromkeys(self.notes.values()), 1)}

    def _format_rows(self) -> list[tuple[str, str, str, str]]:
        markers = self._number_footnotes()
        return [
            (
                name,
                "failed" if isnan(h) else f"{h:#.4g}".rstrip("."),
                markers.get(self.notes.get(name, ""), ""),
                self._methods[name].summary,
            )
            for name, h in self.items()
        ]

    def __repr__(self) -> str:
        rows = [_COLUMN_NAMES, *self._format_rows()]
        name_width, h_width = (max(len(row[column]) for row in rows) for column in (0, 1))
        lines = self._format_heading()
        for name, h, marker, description in rows:
            lines.append(f"{name:{name_width}}  {h:>{h_width}}  {marker:4}  {description}")
        for note, marker in self._number_footnotes().items():
            lines += textwrap.wrap(f"{marker} {note}", 88, subsequent_indent="    ")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def format_row(tag: str, row: Iterable[str]) -> str:
            cells = (
                f'<{tag} style="text-align: {alignment}">{html.escape(cell)}</{tag}>'
                for cell, alignment in zip(row, _COLUMN_ALIGNMENTS, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        heading = "<br>".join(self._format_heading())
        body = "".join(format_row("td", row) for row in self._format_rows())
        footnotes = self._number_footnotes().items()
        notes = "".join(f"<p>{marker} {html.escape(note)}</p>" for note, marker in footnotes)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p><table class="dataframe">'
            f"<thead>{format_row('th', _COLUMN_NAMES)}</thead><tbody>{body}</tbody></table>"
            f"{notes}</div>"
        )

    def to_pandas(self) -> pd.DataFrame:
        """Convert the comparison to a table.

        Returns
        -------
        pandas.DataFrame
            A row per method, with the columns ``h``, ``target``, ``note`` and ``description``.
        """
        import pandas as pd

        rows = [
            (name, self[name], method.target, self.notes.get(name, ""), method.summary)
            for name, method in self._methods.items()
        ]
        columns = ["method", "h", "target", "note", "description"]
        return pd.DataFrame(rows, columns=columns).set_index("method")

    @np.errstate(all="ignore")
    def plot(self, limits: tuple[float, float] | None = None, label: str = "") -> Figure:
        """Draw each method's estimate over a histogram, on common scales.

        Parameters
        ----------
        limits : (low, high), optional
            The limits of the horizontal axis. By default far tails are excluded, and the title
            gives the fraction of the data in them.
        label : str
            The label of the horizontal axis, as plain text; by default the Series' name.

        Returns
        -------
        matplotlib.figure.Figure
        """
        variable = self._prepared.variable

        def build_density(h: float) -> AxisDensity:
            estimate = KernelEstimate(self._prepared, h, self.kernel, None, self._options.tol)
            return build_axis_density(estimate, variable, {})

        panels = []
        for name, h_text, marker, _ in self._format_rows():
            target = self._methods[name].target
            remarks = [] if target == "density" else [f"for the {target}"]
            if isnan(self[name]):
                remarks.append(textwrap.fill(self.notes[name], 28, max_lines=6))
            density = None if isnan(self[name]) else build_density(self[name])
            panels.append(Panel(name, f"{name}  {h_text} {marker}".rstrip(), density, remarks))
        # The axes suit the default estimate, whichever methods were compared or failed.
        default_h, _ = Selector("auto", self.kernel, self._options.tol).select(self._prepared)
        reference = build_density(default_h)
        subtitle = "Numbers in brackets refer to the table's notes" if self.notes else ""
        return draw_panels(
            variable,
            panels,
            reference,
            validate_plot_limits(limits, variable, reference),
            (self._format_heading()[0], subtitle),
            str(label) or variable.name or "",
        )


def compare(
    x: ArrayLike,
    methods: Iterable[MethodLike] | Mapping[str, MethodLike] | None = None,
    *,
    kernel: str = "gaussian",
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    bounds: Bounds | None = None,
    period: float | None = None,
    chain: bool = False,
    axis: Axis = "auto",
    nan_policy: Literal["raise", "omit"] = "raise",
    tol: float = 1e-3,
) -> Comparison:
    """Select a bandwidth for one sample by every method.

    A method that warns or fails gets a note in the table, and the rest go on. Data or options that
    no method could use raise an error, as in `bandwidth`.

    Parameters
    ----------
    x, kernel, weights, counts, bounds, period, chain, axis, nan_policy, tol
        As in `bandwidth`. The comparison keeps its own copy of the data.
    methods : iterable or mapping, optional
        Keys of `METHODS`, by default all, or callables as in `bandwidth`. A mapping gives each its
        label. ``"pbpi"`` is a bandwidth for the distribution function, not for the density.

    Returns
    -------
    Comparison
        The bandwidth of each method, with any warnings.

    Raises
    ------
    ValueError
        If ``x`` is constant, or the data or an option are invalid for every method.

    Examples
    --------
    >>> import bwlib
    >>> x = bwlib.datasets.load("faithful272")["eruptions"]
    >>> table = bwlib.compare(x, ["nrrot", "sj"])
    >>> table
    Bandwidths for the gaussian kernel, n = 272
    As recorded: rounded to 0.017
    method       h  note  description
    nrrot   0.3940        Normal reference rule
    sj      0.1397        Sheather-Jones, as R's bw.SJ
    >>> table["nrrot"] / table["sj"]
    2.82
    """
    selectors = _build_selectors(methods, kernel, tol)
    variable = validate_pooled_sample(x, weights, counts, bounds, period, axis, nan_policy)
    variable.check_nondegenerate()
    return Comparison(PreparedSample(variable, validate_boolean(chain, "chain")), selectors)


def _build_selectors(
    methods: Iterable[MethodLike] | Mapping[str, MethodLike] | None, kernel: str, tol: float
) -> dict[str, Selector]:
    """Return a selector for each of `methods`, by its label in the table."""
    if methods is None or methods is METHODS:
        methods = list(METHODS)
    if isinstance(methods, Mapping):
        selectors = {str(label): Selector(method, kernel, tol) for label, method in methods.items()}
    else:
        selectors = {}
        for method in [methods] if isinstance(methods, str) or callable(methods) else methods:
            selector = Selector(method, kernel, tol)
            is_label_taken = callable(method) and (selector.name in selectors | METHODS)
            suffix = f" {len(selectors) + 1}" if is_label_taken else ""
            selectors[selector.name + suffix] = selector
    if not selectors:
        raise ValueError(f"methods is empty; choose from {', '.join(METHODS)}")
    return selectors

"""Tables of scores with their intervals, for a thesis, a README or a web page."""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from actionboe.core.docstrings import borrows
from actionboe.core.errors import InputError, check_choice
from actionboe.core.outputs import StrPath, check_output, output_path
from actionboe.experiments.sweep_rows import settings_in
from actionboe.experiments.tallies import Tally, tally

_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # else options of the \\ before them
    **{character: f"${character}$" for character in "<>|"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "−": "$-$",
}  # fmt: skip
_SYMBOLS = "leq geq approx neq infty ell surd epsilon phi vartheta in sum nabla partial Vert propto"
_LATEX |= {
    sign: f"$\\{name}$" for sign, name in zip("≤≥≈≠∞ℓ√ϵϕϑ∈∑∇∂‖∝", _SYMBOLS.split(), strict=True)
}
_LATEX |= {  # Greek, which pdflatex knows only in formulas; Unicode spells lambda without its b
    letter: f"$\\{case(unicodedata.name(letter).split()[-1]).replace('amda', 'ambda')}$"
    for letters, case in (("αβγδεζηθικλμνξπρστυφχψω", str.lower), ("ΓΔΘΛΞΠΣΦΨΩ", str.title))
    for letter in letters
}


@dataclass(frozen=True, repr=False)
class ResultsTable:
    """The outcome of `results_table`. It shows as a table in Jupyter.

    Attributes
    ----------
    header : list of str
        The title of each column.
    rows : list of list of str
        A name and its cells, as plain text.
    best : set of (int, int)
        The row and column of each cell that is set in bold.
    """

    header: list[str]
    rows: list[list[str]]
    best: set[tuple[int, int]]

    def _cells(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        """Escape the header and the rows, and set the best scores by the template `bold`."""
        return [
            [
                bold % escape(cell) if (i, j) in self.best else escape(cell)
                for j, cell in enumerate(row)
            ]
            for i, row in enumerate([self.header, *self.rows], -1)
        ]

    def to_latex(self, caption: str | None = None, label: str | None = None) -> str:
        """Write a ``tabular`` that needs no package.

        Parameters
        ----------
        caption, label : str, optional
            With either, it is wrapped in a ``table``. Both are LaTeX, and are not escaped.
        """
        header, *rows = (" & ".join(row) + r" \\" for row in self._cells(_latex, r"\textbf{%s}"))
        columns = "l" + "c" * (len(self.header) - 1)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows]
        lines += [r"\hline", r"\end{tabular}"]
        if caption is not None or label is not None:
            above = rf"\caption{{{caption or ''}}}" + (rf"\label{{{label}}}" if label else "")
            lines = [r"\begin{table}", r"\centering", above, *lines, r"\end{table}"]
        return "\n".join(lines) + "\n"

    def to_markdown(self) -> str:
        """Write a table as GitHub, Jupyter and pandoc read it."""
        header, *rows = self._cells(_markdown, "**%s**")
        return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])

    def to_html(self) -> str:
        """Write a ``<table>`` element."""
        header, *rows = self._cells(html.escape, "<b>%s</b>")
        head = f"<tr><th>{'</th><th>'.join(header)}</th></tr>"
        body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>\n" for row in rows)
        opening = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}\n<thead>{head}</thead>\n<tbody>\n{body}</tbody>\n</table>\n"

    @borrows(check_output)
    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the table to a file.

        Parameters
        ----------
        path : path-like
            Its suffix, ``.tex``, ``.md`` or ``.html``, chooses the format.
        """
        formats = {".tex": self.to_latex, ".md": self.to_markdown, ".html": self.to_html}
        suffix = Path(path).suffix.lower()
        check_choice(f"{path}: the suffix", suffix, formats)
        with output_path(path, overwrite=overwrite) as partial:
            partial.write_text(formats[suffix](), encoding="utf-8")

    def __repr__(self) -> str:
        return pd.DataFrame(self.rows, columns=self.header).to_string(index=False)

    def _repr_html_(self) -> str:
        return self.to_html()


def _latex(text: str) -> str:
    return "".join(map(_latex_character, text))


def _latex_character(character: str) -> str:
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if kind in ("<sub>", "<super>"):
        return rf"\text{kind[1:-1]}script{{{_latex(unicodedata.normalize('NFKC', character))}}}"
    return _LATEX.get(character, character)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|~$])", r"\\\1", html.escape(text, quote=False))


def results_table(results: Any) -> ResultsTable:
    """Tabulate scores as "94.4 (87.6 to 97.8)": per cent, with the 95 % interval.

    The best of each column is bold. That is no test of its lead, which `compare` gives.

    Parameters
    ----------
    results : dict or SweepResult
        A result for each row's name: an `Evaluation`, a `DetectionEvaluation`, or a sweep's rows
        of one setting. For several columns, such as datasets, give each row a dict of results by
        column. A whole sweep gives a row for each setting, with its seeds averaged.

    Returns
    -------
    ResultsTable
        With ``to_latex()``, ``to_markdown()``, ``to_html()`` and ``save(path)``.

    Examples
    --------
    >>> data = ab.demo_dataset(n_people=4, actions=["bend", "jump"], seconds=1.2)
    >>> result = ab.evaluate(ab.DSTBoE(n_words=10, n_components=8), data)
    >>> ab.results_table({"D-STBoE": result}).to_markdown().splitlines()[0]
    '| Method | Mean class accuracy (%) |'
    """
    corner = "Method"
    if isinstance(results, pd.DataFrame):
        corner, results = settings_in(results)
    if not isinstance(results, Mapping) or not results:
        raise InputError('need results by name, as in {"D-STBoE": a, "Mine": b}')
    tallies = [_by_column(row) for row in results.values()]
    columns = list(dict.fromkeys(column for row in tallies for column in row))
    rows, best = [[_line(name)] for name in results], set()
    for j, column in enumerate(columns, 1):
        present = {i: row[column] for i, row in enumerate(tallies) if column in row}
        if len({each.measure for each in present.values()}) > 1:
            raise InputError(f"the column {column} mixes classification and detection")
        shown = {i: round(100 * each.score, 1) for i, each in present.items()}
        best |= {(i, j) for i, score in shown.items() if score == max(shown.values())}
        for i, row in enumerate(rows):
            row.append(_cell(present[i]) if i in present else "-")
    return ResultsTable([_line(title) for title in (corner, *columns)], rows, best)


def _by_column(row: Any) -> dict[Any, Tally]:
    if isinstance(row, Mapping):
        return {column: tally(result) for column, result in row.items()}
    only = tally(row)
    return {f"{only.measure[0].upper()}{only.measure[1:]} (%)": only}


def _cell(result: Tally) -> str:
    low, high = result.interval
    return f"{100 * result.score:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def _line(name: Any) -> str:
    return " ".join(str(name).split())

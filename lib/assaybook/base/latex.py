"""Tables for a paper, in which no text can run as a command."""

import pandas as pd


def as_latex(frame: pd.DataFrame) -> str:
    r"""A table as a LaTeX `tabular`, ruled for the package `booktabs`.

    Taught in :doc:`/notebooks/antispoof/compare`.

    Parameters
    ----------
    frame
        The table, with its numbers already formatted. Its index is left out.

    Returns
    -------
    str
        The file's text, with every special character escaped.

    Examples
    --------
    >>> print(as_latex(pd.DataFrame({"EER (%)": ["a_b"]})))
    \begin{tabular}{l}
    \toprule
    {EER (\%)} \\
    \midrule
    {a\_b} \\
    \bottomrule
    \end{tabular}
    <BLANKLINE>
    """

    # Without braces, a row that starts with [ or * would be read as an option of the line break before it.
    def braced(text: str) -> str:
        return "{" + text + "}"

    style = frame.astype(str).style.hide().format(braced, escape="latex")
    return style.format_index(braced, axis=1, escape="latex").to_latex(hrules=True)

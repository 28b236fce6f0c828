"""Prints tables that read well in a terminal and paste into Markdown."""

from collections.abc import Sequence


def number(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns that hold only numbers are aligned to the right."""
    columns = []
    for title, *cells in zip(header, *rows, strict=True):
        width = max(3, len(title), *map(len, cells))
        numeric = all(not cell.strip("0123456789.-") for cell in cells)
        align = str.rjust if numeric else str.ljust
        rule = "-" * (width - 1) + (":" if numeric else "-")
        columns.append([align(text, width) for text in (title, rule, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))

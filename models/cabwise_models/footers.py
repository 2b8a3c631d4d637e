"""Telling a trial table's runs from the notes, sums and repeated headings among them."""

import re
from collections import Counter

import numpy as np

from cabwise_models.errors import InputError
from cabwise_models.numerals import Cell, as_text, is_missing, starts_with_number
from cabwise_models.tables import Row, Table

_SUMMARY = re.compile(
    r"(?:(?:grand|overall|column|(?:block|day|rep) \w+)\W+)?"
    r"(?:(?:sub)?totals?|sums?|means?|averages?|avg|median|count|(?:min|max)(?:imum)?|variance"
    r"|s\.?[de]|sem|cv|lsd|st(?:an)?d(?:ard)?\W*(?:dev|deviation|err|error)?)\b(?:\W.*)?",
    re.IGNORECASE,
)


def split_runs(table: Table, rows: list[Row], measured: list[str]) -> tuple[list[Row], list[int]]:
    """The runs, and the numbers of the other rows. `measured` keys the columns of results."""
    _refuse_shifted(table, rows)
    numeric = [table.index[key] for key in table.numerals]
    results = [table.index[key] for key in measured]
    runs, others = [], []
    labels: dict[int, tuple[int, str]] = {}
    for number, cells in rows:
        first = next(index for index, cell in enumerate(cells) if as_text(cell))
        if starts_with_number(cells[first]) or is_missing(cells[first]):
            is_run = _starts_a_run(cells, numeric)
        else:
            _refuse_new_headings(table, number, cells)
            has_result = any(starts_with_number(cells[index]) for index in results)
            is_run = has_result or all(
                starts_with_number(cells[i]) for i in numeric if i not in results
            )
            is_run = is_run and _starts_a_run(cells, numeric)
            labels[number] = first, as_text(cells[first])
        if is_run:
            runs.append((number, cells))
        elif number in labels or any(not is_missing(cells[index]) for index in numeric):
            others.append(number)
        else:
            runs.append((number, cells))  # numbered, but never filled in

    summaries = _labelled_summaries(runs, labels)
    runs = [row for row in runs if row[0] not in summaries]
    while _sums_up(table, runs):
        summaries.add(runs.pop()[0])
    return runs, sorted([*others, *summaries])


def _starts_a_run(cells: list[Cell], numeric: list[int]) -> bool:
    written = [cell for cell in cells if as_text(cell)]
    is_sentence = len(written) == 1 and " " in as_text(written[0])
    return not is_sentence and any(starts_with_number(cells[index]) for index in numeric)


def _labelled_summaries(runs: list[Row], labels: dict[int, tuple[int, str]]) -> set[int]:
    """Rows headed 'Mean' or the like, unless such words are what that column holds."""
    headed = {
        number for number, _ in runs if _SUMMARY.fullmatch(labels.get(number, (0, ""))[1][:60])
    }
    plain = [number for number, _ in runs if number not in headed]
    if not plain:
        return set()
    worded = {labels[number][0] for number in plain if number in labels}
    among_runs = {labels[number] for number in headed if number < plain[-1]}
    return {
        number
        for number in headed
        if labels[number][0] not in worded
        or labels[number] not in among_runs
        or "total" in labels[number][1].casefold()
    }


def _sums_up(table: Table, runs: list[Row]) -> bool:
    """Is the last row set apart from those above it, and their sum or mean? Any language."""
    if len(runs) < 4:
        return False
    *above, (number, last) = runs
    apart = number > above[-1][0] + 1 or any(
        not starts_with_number(last[index]) and all(starts_with_number(c[index]) for _, c in above)
        for index in range(len(table.headings))
        if as_text(above[0][1][index])
    )
    if not apart:
        return False
    agreed = 0
    for key, numerals in table.numerals.items():
        value = numerals.read(last[table.index[key]])
        column = np.array([numerals.read(cells[table.index[key]]) for _, cells in above])
        column = column[np.isfinite(column)]
        if np.isfinite(value) and len(column):
            rounding = 0.51 * 10.0 ** -len(f"{value:.6f}".rstrip("0").partition(".")[2])
            if min(abs(value - column.sum()), abs(value - column.mean())) > rounding:
                return False
            agreed += 1
    return agreed > 0


def _refuse_new_headings(table: Table, number: int, cells: list[Cell]) -> None:
    known = {table.headings[index].casefold(): index for index in table.index.values()}
    places = [(known[t], i) for i, c in enumerate(cells) if (t := as_text(c).casefold()) in known]
    if len(places) > 1 and any(before != now for before, now in places):
        raise InputError(
            f"{table.name}, row {number}: a second table starts here, with its columns in other "
            "places. Move it to a file of its own."
        )


def _refuse_shifted(table: Table, rows: list[Row]) -> None:
    """A stray separator, such as a decimal comma among commas, moves every cell after it."""
    if not table.separator or not rows:
        return
    width = len(table.headings)
    usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    for number, cells in rows:
        if len(cells) <= width:
            continue
        spilt = [text for text in map(as_text, cells[width:]) if text]
        in_last = as_text(cells[width - 1]).isdigit() and width - 1 not in table.index.values()
        is_shifted = starts_with_number(spilt[0]) if spilt else in_last and len(cells) > usual
        if is_shifted and sum(map(starts_with_number, cells)) > 1:
            raise InputError(
                f"{table.name}, row {number}: {len(cells)} cells under {width} headings. "
                "Remove the stray separator or decimal comma, or give every column a heading."
            )

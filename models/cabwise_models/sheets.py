"""A file as rows of cells: text under each possible separator, or a workbook's sheets."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, time
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from cabwise_models.errors import InputError
from cabwise_models.files import read_bounded
from cabwise_models.numerals import Cell

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

Row = tuple[int, list[Cell]]  # the number that a spreadsheet shows beside it, and its cells

HEAD_ROWS = 100
MAX_LINE_CHARACTERS = 65_536
MAX_WORKBOOK_BYTES = 256 * 2**20  # unpacked
MAX_SHEET_CELLS = 10_000_000
_SEPARATORS = ",;\t| "
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,7})"[^/>]*><(?!/)')


@dataclass(frozen=True)
class Sheet:
    """One way to see the file. Of a text file's sheets, only one may have its `rows` read."""

    name: str
    separator: str  # empty in a workbook
    head: list[list[Cell]]
    rows: Iterator[Row]


@contextmanager
def open_sheets(path: Path) -> Iterator[list[Sheet]]:
    with path.open("rb") as file:
        if file.peek(4)[:4] in (_ZIP, _OLD_EXCEL):
            yield _workbook_sheets(path)
            return
        # Numbers are ASCII in every 8-bit encoding, so a stray byte is shown and not refused.
        text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
        lines = _lines(path, text)
        head = list(islice(lines, HEAD_ROWS))
        if any("\0" in line for line in head[:2]):
            raise InputError(f"{path}: this is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.")
        yield [
            Sheet(
                str(path), mark, _text_head(head, mark), _text_rows(path, chain(head, lines), mark)
            )
            for mark in _SEPARATORS
        ]


def _lines(path: Path, text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}: a line is over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Is this a table?"
            )
        yield line


def _text_head(lines: list[str], separator: str) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    with suppress(csv.Error):  # the wrong separator, or a fault that `_text_rows` will name
        rows.extend(map(list, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    return rows


def _text_rows(path: Path, lines: Iterator[str], separator: str) -> Iterator[Row]:
    # Strict, because a quote left open would otherwise swallow the rows below it unseen.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells  # type: ignore[misc]  # a copy only to widen the type is slow
    except csv.Error as error:
        raise InputError(
            f'{path}, row {number + 1}: a quotation mark (") is unclosed or misplaced. Remove it.'
        ) from error


def _workbook_sheets(path: Path) -> list[Sheet]:
    import python_calamine as calamine  # a cab that reads no workbook never loads it

    data = read_bounded(path, MAX_WORKBOOK_BYTES)
    sheets = []
    try:
        if data.startswith(_ZIP):
            _check_size(path, zipfile.ZipFile(io.BytesIO(data)))
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in workbook.sheets_metadata:
            shown = about.visible == calamine.SheetVisibleEnum.Visible
            if shown and about.typ == calamine.SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=True)
                head = [cells for _, cells in islice(_workbook_rows(sheet), HEAD_ROWS)]
                sheets.append(
                    Sheet(f"{path}, sheet '{about.name}'", "", head, _workbook_rows(sheet))
                )
    except calamine.PasswordError as error:
        raise InputError(f"{path}: the workbook has a password. Save it without one.") from error
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"{path}: damaged, or not a workbook ({error}). Save it again as xlsx or CSV."
        ) from error
    return sheets


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all memory."""
    if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{path}: unpacked, the workbook is over the limit of {MAX_WORKBOOK_BYTES >> 20} MiB. "
            "Save the table alone as CSV."
        )
    for name in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            continue
        columns, height = {b"A"}, 0
        with archive.open(name) as member:
            overlap = b""
            while chunk := member.read(2**20):
                if cells := _FILLED_CELL.findall(overlap + chunk):
                    columns.update(letters for letters, _ in cells)
                    height = max(height, int(cells[-1][1]))
                overlap = chunk[-200:]
        last = max(columns, key=lambda letters: (len(letters), letters))
        width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
        if width * height > MAX_SHEET_CELLS:
            raise InputError(
                f"{path}: a sheet reaches to {last.decode()}{height}, over the limit of "
                f"{MAX_SHEET_CELLS:,} cells. Delete what lies outside the table."
            )


def _workbook_rows(sheet: "CalamineSheet") -> Iterator[Row]:
    if sheet.start is None:
        return
    left = sheet.start[1]
    # A value merged down a column, as block names often are, stands for every row it covers.
    last_rows = {
        start: end[0] for start, end in sheet.merged_cell_ranges or () if start[1] == end[1]
    }
    carried: dict[int, tuple[int, Cell]] = {}
    for row, values in enumerate(sheet.iter_rows(preserve_errors=True)):
        cells = [value if type(value) is float else _cell(value) for value in values]
        for index, cell in enumerate(cells) if last_rows else ():
            if (row, left + index) in last_rows:
                carried[index] = last_rows[row, left + index], cell
            elif index in carried and row <= carried[index][0]:
                cells[index] = carried[index][1]
        yield row + 1, cells


def _cell(value: object) -> Cell:
    if isinstance(value, date | time):
        return value.isoformat()
    if type(value) is int:
        return float(value)
    return str(getattr(value, "value", value))  # an error cell carries its text, like #DIV/0!

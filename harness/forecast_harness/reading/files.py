"""Opens a text file, a workbook, a Parquet file or an archive of one, and returns its cells."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa
import python_calamine as calamine
from pyarrow import parquet

from forecast_harness.errors import InputError, unknown
from forecast_harness.reading import delimited, limits
from forecast_harness.reading.cells import Cells, counted, distinct_names, fold, from_frame, listing, trimmed
from forecast_harness.reading.header import Header, Row, find_header, holds_readings
from forecast_harness.reading.layout import Layout, setting

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ZIP, _XLS, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_DAMAGE = (OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, csv.Error)


def open_cells(path: Path, layout: Layout, notes: list[str]) -> Cells:
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of a data file.")
    try:
        limits.check(path.stat().st_size, limits.BYTES, "bytes", path.name)
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            raw = file.read(limits.BYTES + 1)
        if raw.startswith(_ZIP) and not _is_workbook(raw):
            raw, member = _unzip(raw, layout.sheet, path.name)
            cells = _cells(raw, layout.model_copy(update={"sheet": None}), path.name, notes)
            return replace(cells, sheet=member)
        return _cells(raw, layout, path.name, notes)
    except (*_DAMAGE, pa.ArrowException, calamine.CalamineError) as error:
        raise InputError(f"{path} cannot be read ({error}). Save or download it again.") from error


def _is_workbook(raw: bytes) -> bool:
    if raw.startswith(_ZIP):
        return not _WORKBOOK_PARTS.isdisjoint(zipfile.ZipFile(io.BytesIO(raw)).namelist())
    return raw.startswith(_XLS)


def _unzip(raw: bytes, wanted: str | None, origin: str) -> tuple[bytes, str | None]:
    """The archive's table, and its name if it had to be chosen."""
    archive = zipfile.ZipFile(io.BytesIO(raw))
    members = {
        info.filename: info
        for info in archive.infolist()
        if not info.is_dir() and not PurePosixPath(info.filename).name.startswith(".")
    }
    if wanted and wanted not in members:
        raise unknown(f"file of {origin}", wanted, members)
    if not members:
        raise InputError(f"{origin} is an empty archive. Give one that holds a table.")
    name = wanted or max(members, key=lambda name: members[name].file_size)
    rivals = [other for other in members if members[other].file_size > 0.1 * members[name].file_size]
    rivals = [other for other in rivals if Path(other).suffix == Path(name).suffix]
    if not wanted and len(rivals) > 1:
        raise InputError(f"{origin} holds {listing(rivals)}. Choose one, as in {setting('sheet', name)}.")
    if members[name].flag_bits & 1:
        raise InputError(f"{origin} is protected by a password. Unpack it first.")
    limits.check(members[name].file_size, limits.BYTES, "bytes", origin)
    return archive.read(name), name if len(members) > 1 else None


def _cells(raw: bytes, layout: Layout, origin: str, notes: list[str]) -> Cells:
    limits.check(len(raw), limits.BYTES, "bytes", origin)
    if raw.startswith(_PARQUET):
        file = parquet.ParquetFile(pa.BufferReader(raw))
        limits.check(file.metadata.num_rows, limits.ROWS, "rows", origin)
        return from_frame(file.read().to_pandas(date_as_object=False), origin)
    if _is_workbook(raw):
        return _workbook(raw, layout, origin, notes)
    return _text(raw, layout, origin, notes)


def _header(rows: Sequence[Row], lines: Sequence[int], layout: Layout, origin: str) -> Header:
    """`lines` counts the lines before each row."""
    row = None
    if layout.header_line is not None:
        row = sum(before < layout.header_line for before in lines) - 1
        if row >= len(rows):
            raise InputError(f"{origin} has no header on line {layout.header_line}. Give another line.")
    return find_header(rows, [*layout.target, *(layout.time or ()), *layout.known], row)


def _text(raw: bytes, layout: Layout, origin: str, notes: list[str]) -> Cells:
    text = delimited.decode(raw, layout.encoding, origin)
    if not text or text.isspace():
        raise InputError(f"{origin} is empty. Export it again.")
    if text[:100].lstrip().startswith(("<", "{", "[{", "[\n", "%PDF")):
        raise InputError(f"{origin} is a web page, XML, JSON or PDF, not a table. Save the data as CSV.")
    delimiter = delimited.choose_delimiter(text, layout.delimiter, layout.target)
    if delimiter == " ":
        text = delimited.single_spaced(text)
    rows, lines = delimited.head(text, delimiter)
    header = _header(rows, lines, layout, origin)
    frame = delimited.body(text, delimiter, lines[header.body], rows[header.body :], origin, notes)
    cells = _named(Cells(frame, origin, "line", delimiter=delimiter), header, notes)
    if header.row:
        notes.append(f"The column names are on line {lines[header.row] + 1}.")
    return cells


def _written(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _workbook(raw: bytes, layout: Layout, origin: str, notes: list[str]) -> Cells:
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(raw))
    names = [name for name in book.sheet_names if not layout.sheet or fold(name) == fold(layout.sheet)]
    if not names:
        raise unknown(f"sheet of {origin}", layout.sheet or "", book.sheet_names)
    sheets = {
        name: sheet
        for name in names
        if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height
    }
    if not sheets:
        raise InputError(f"{origin} is empty. Export it again.")
    headers = {}
    for name, sheet in sheets.items():
        rows = [[_written(cell).strip() for cell in row] for row in sheet.to_python(False, nrows=200)]
        headers[name] = _header(rows, range(len(rows) + 1), layout, origin)
    targets = set(map(fold, layout.target))
    holders = [name for name in sheets if targets & set(map(fold, headers[name].names))]
    name = max(holders or sheets, key=lambda name: sheets[name].height)
    columns = set(filter(None, headers[name].names))
    # A contents page may name the target too, but shares no other column.
    holders = [other for other in holders if len(columns.intersection(headers[other].names)) > 1]
    if len(holders) > 1:
        raise InputError(
            f"{origin} has the target on the sheets {listing(holders)}. "
            f"Choose one, as in {setting('sheet', name)}."
        )
    header = headers[name]
    limits.check(sheets[name].width, limits.COLUMNS, "columns", origin)
    rows = [list(map(_written, row)) for row in sheets[name].to_python(False)[header.body :]]
    frame = pd.DataFrame(rows, index=range(header.body + 1, header.body + 1 + len(rows)), dtype="str")
    if several := len(book.sheet_names) > 1:
        notes.append(f"The table is on the sheet {name!r}.")
    return _named(Cells(frame, origin, sheet=name if several else None), header, notes)


def _named(cells: Cells, header: Header, notes: list[str]) -> Cells:
    """Numbered columns of raw text, as named ones without empty rows or repeats of the header."""
    if cells.frame.empty:
        return cells
    frame = pd.DataFrame({position: trimmed(column) for position, column in cells.frame.items()}, copy=False)
    given = list(header.names) if header.row is not None else [""] * frame.shape[1]
    surplus = frame[frame.iloc[:, len(given) :].notna().any(axis=1)].fillna("")
    if line := next((line for line, *row in surplus.itertuples() if holds_readings(row)), None):
        raise InputError(
            f"{cells.origin}, {cells.row_word} {line}: the row has more cells than the header's "
            f"{len(given)}. Put quotes around any cell that holds {cells.delimiter!r}, or name the delimiter "
            f"or the header's line, as in {setting('delimiter', ';')} or {setting('header_line', 3)}."
        )
    for position in range(frame.shape[1], len(given)):
        frame[position] = pd.Series(index=frame.index, dtype="str")
    named = [p for p, name in enumerate(given) if name]
    repeats = (frame[named[:2]] == [given[p] for p in named[:2]]).all(axis=1) & bool(named)
    if repeats.any():
        notes.append(f"Skipped {counted(repeats.sum(), 'repeat')} of the header.")
    if header.row is None:
        notes.append("No row names the columns, so they are column1, column2 and so on.")
    names = distinct_names(given)
    kept = [p for p, name in enumerate(given) if name or frame[p].notna().any()]
    frame = frame[kept].set_axis([names[p] for p in kept], axis=1)
    units = {name: unit for name, unit in zip(names, header.units, strict=False) if unit}
    return replace(cells, frame=frame, units=units).where((frame.notna().any(axis=1) & ~repeats).to_numpy())

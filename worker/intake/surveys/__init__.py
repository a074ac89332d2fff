"""Reads a manifest from a plain table, or from a survey tool's export."""

import zipfile
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

from more_itertools import map_reduce

from schemas import limits
from schemas.errors import Ambiguous, BadInput
from schemas.labels import normalise
from worker.images.errors import Unreadable
from worker.intake.entries import Entries
from worker.intake.manifest import NAMING, ClaimManifest, aliases_with, read_claims
from worker.intake.photo_columns import photo_columns
from worker.intake.surveys.repeats import join_repeats
from worker.intake.surveys.tool import Tool
from worker.intake.surveys.tools import TOOLS
from worker.spreadsheets.dates import DateOrder
from worker.spreadsheets.faults import Faults
from worker.spreadsheets.reading import Aliases, Table, match_columns, parse_tables, read_bytes
from worker.storage.archive import open_archive
from worker.storage.folder import path_of
from worker.storage.names import PHOTO_SUFFIXES, is_litter, is_table_name
from worker.storage.sources import FOLDER, ZIP, Source

# So that the header of a repeat is found even where it has no field of ours.
MARKS = {f"mark {mark}": [normalise(mark)] for tool in TOOLS for mark in tool.marks}


def read_manifest(
    path: Path, columns: Mapping[str, str] | None = None, order: DateOrder | None = None
) -> ClaimManifest:
    """Reads a file with any repeats that lie beside it, or the tables at the top of a folder or a ZIP file."""
    columns = columns or {}
    if not (path.is_dir() or (path.suffix.lower() == ".zip" and zipfile.is_zipfile(path))):
        return parse_manifest(_with_repeats(path), columns, order)
    if not (files := _top_tables(path)):
        raise BadInput(f"{path.name} holds no CSV or XLSX file.")
    wanted = {name: data for name, data in files.items() if is_manifest(name, data, columns)}
    return parse_manifest(wanted or files, columns, order)


def parse_manifest(files: Mapping[str, bytes], columns: Mapping[str, str], order: DateOrder | None) -> ClaimManifest:
    aliases, faults = aliases_with(columns), Faults()
    tables: list[Table] = []
    for name, data in files.items():
        with faults.noted():
            tables += _tables(name, data, aliases)
    if not tables:
        faults.raise_any()
        raise BadInput(f"{', '.join(files)} lists no claim.")
    photo_header = next((header for field, header in columns.items() if normalise(field) == "photo"), None)
    for header in columns.values():
        _check_has_column(tables, header, several=header == photo_header)
    entries = []
    for tool, own in map_reduce(tables, _tool_of).items():
        entries += join_repeats(tool, own, faults) if tool else list(map(Entries, own))
    return read_claims(entries, order, photo_header, faults)


def is_manifest(name: str, data: bytes, columns: Mapping[str, str]) -> bool:
    """Whether a table that lies among photos is meant to describe them."""
    try:
        tables = _tables(name, data, aliases_with(columns))
    except BadInput as error:
        if isinstance(error, Ambiguous) or not data.strip():
            return any(suffix.encode() in data.lower() for suffix in PHOTO_SUFFIXES)
        return True
    return any(_tool_of(one) or one.columns.keys() & NAMING or photo_columns(one).judged for one in tables)


def export_in(source: Source) -> Path | None:
    """The source itself, if it is an ODK Central export. Its flat media/ folder must not pass for one claim."""
    if source.bucket == FOLDER:
        path = path_of(source.prefix)
        has_media = (_unwrapped(path) / "media").is_dir()
    elif source.bucket.startswith(ZIP):
        path = path_of(source.bucket.removeprefix(ZIP))
        has_media = any(PurePosixPath(key).parent.name == "media" for key in open_archive(path).members)
    else:
        return None
    headers = (data.partition(b"\n")[0] for data in _top_tables(path).values()) if has_media else ()
    return path if any(b"SubmissionDate" in header and b"KEY" in header for header in headers) else None


def _tables(name: str, data: bytes, aliases: Aliases) -> list[Table]:
    """A file's tables that may list claims. A workbook may have other sheets too, such as notes or a summary."""
    tables = parse_tables(name, data, {**aliases, **MARKS})
    for table in tables:
        for mark in MARKS:
            table.columns.pop(mark, None)
    if of_tools := [(tool, table) for table in tables if (tool := _tool_of(table))]:
        return [table for tool, table in of_tools if tool.lists_answers(table)]
    # Each month or region may have a sheet, and not every one need have every column.
    fullest = set(tables[0].columns)
    needed = fullest & {"photo", *NAMING} if "photo" in fullest else fullest
    return [table for table in tables if needed <= table.columns.keys()]


def _tool_of(table: Table) -> Tool | None:
    return next((tool for tool in TOOLS if tool.wrote(table)), None)


def _check_has_column(tables: Sequence[Table], header: str, several: bool) -> None:
    def exists(one: str) -> bool:
        return any(match_columns(table.headers, {"given": [normalise(one)]}) for table in tables)

    if not (exists(header) or (several and all(map(exists, header.split(","))))):
        raise BadInput(f"{tables[0].name} has no column {header!r}. It has: {', '.join(tables[0].headers)}.")


def _unwrapped(folder: Path) -> Path:
    """Past the folders that hold nothing but one other, as unpacking a download makes."""
    for _ in range(5):
        inside = list(islice((entry for entry in folder.iterdir() if not is_litter(entry.name)), 2))
        if len(inside) != 1 or not inside[0].is_dir():
            break
        folder = inside[0]
    return folder


def _top_tables(path: Path) -> dict[str, bytes]:
    """The outermost tables of a folder or a ZIP file, a form before its repeats."""
    if path.is_dir():
        files = (file for file in _unwrapped(path).iterdir() if is_table_name(file.name) and not is_litter(file.name))
        return {file.name: read_bytes(file) for file in sorted(files, key=lambda file: file.stem)}
    archive = open_archive(path)
    by_depth = map_reduce(
        (key for key in archive.members if is_table_name(key) and not is_litter(key)), lambda key: key.count("/")
    )
    keys = sorted(by_depth[min(by_depth)], key=lambda key: PurePosixPath(key).stem) if by_depth else []
    try:
        return {key: archive.read(key, None, limits.TABLE_BYTES + 1) for key in keys}
    except Unreadable:
        raise BadInput(f"{path.name} is damaged. Download it again.") from None


def _with_repeats(path: Path) -> dict[str, bytes]:
    files = {path.name: (data := read_bytes(path))}
    header = data[:100_000].partition(b"\n")[0]
    tool = next((tool for tool in TOOLS if any(mark.encode() in header for mark in tool.marks)), None)
    for other in sorted(path.parent.glob(f"*{path.suffix}")) if tool and path.suffix else ():
        if tool and other != path and other.is_file() and tool.may_belong_with(path, other):
            beside = read_bytes(other)
            if _is_repeat(tool, other.name, beside):
                files[other.name] = beside
    return files


def _is_repeat(tool: Tool, name: str, data: bytes) -> bool:
    try:
        (table,) = parse_tables(name, data.partition(b"\n")[0], MARKS)
    except BadInput:
        return False
    return tool.wrote(table) and tool.lists_answers(table) and tool.is_repeat(table)

"""Finds a manifest's tables in a plain file or in an ODK Central or KoboToolbox export, and joins repeats."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from schemas import limits
from schemas.errors import Ambiguous, BadInput
from schemas.labels import normalise
from worker.intake.manifest import COLUMNS, NAMING, ClaimManifest, aliases_with, read_claims
from worker.spreadsheets.dates import DateOrder
from worker.spreadsheets.faults import Faults
from worker.spreadsheets.reading import Row, Table, match_columns, parse_tables, read_bytes
from worker.storage.archive import Archive
from worker.storage.folder import path_of
from worker.storage.names import PHOTO_SUFFIXES, is_litter
from worker.storage.sources import FOLDER, ZIP, Source


def read_manifest(
    path: Path, columns: Mapping[str, str] | None = None, order: DateOrder | None = None
) -> ClaimManifest:
    return parse_manifest(_files(path), columns or {}, order)


def parse_manifest(files: Mapping[str, bytes], columns: Mapping[str, str], order: DateOrder | None) -> ClaimManifest:
    aliases = aliases_with(columns)
    tables, faults = [], Faults()
    for name, data in files.items():
        with faults.noted():
            tables += parse_tables(name, data, aliases)
    if not tables:
        faults.raise_any()
    for field, header in columns.items():
        if tables and not any(match_columns(table.headers, {field: [normalise(header)]}) for table in tables):
            raise BadInput(f"{tables[0].name} has no column {header!r}. It has: {', '.join(tables[0].headers)}.")
    joined = _join_repeats(tables)
    # A workbook may hold other sheets, such as notes or a summary, beside those that list claims.
    alike = [table for table in joined if "parent" in table.columns or set(table.columns) >= set(joined[0].columns)]
    return read_claims(alike, order, faults)


def is_manifest(name: str, data: bytes, columns: Mapping[str, str]) -> bool:
    """Whether a table that lies among photos is meant to describe them."""
    if any(suffix.encode() in data.lower() for suffix in PHOTO_SUFFIXES) and not data.startswith(b"PK"):
        return True
    try:
        return any(table.columns.keys() & NAMING for table in parse_tables(name, data, aliases_with(columns)))
    except Ambiguous:
        return False
    except BadInput:
        return True


def export_in(source: Source) -> Path | None:
    """The source itself, if it is an ODK Central export. Its flat media/ folder must not pass for one claim."""
    if source.bucket == FOLDER:
        folder = path_of(source.prefix)
        return folder if (folder / "media").is_dir() and _is_export(_files(folder)) else None
    if source.bucket.startswith(ZIP):
        path = path_of(source.bucket.removeprefix(ZIP))
        has_media = any(key.startswith("media/") for key in Archive(path, path.name).members)
        return path if has_media and _is_export(_files(path)) else None
    return None


def _is_export(files: Mapping[str, bytes]) -> bool:
    return any(
        b"SubmissionDate" in (header := data.partition(b"\n")[0]) and b"KEY" in header for data in files.values()
    )


def _files(path: Path) -> dict[str, bytes]:
    if path.is_dir():
        return {
            file.name: read_bytes(file) for file in sorted(path.glob("*.csv"), key=_stem) if not is_litter(file.name)
        }
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        archive = Archive(path, path.name)
        names = [key for key in archive.members if key.lower().endswith(".csv") and "/" not in key]
        wanted = sorted((name for name in names if not is_litter(name)), key=lambda name: _stem(Path(name)))
        return {name: archive.read(name, None, limits.TABLE_BYTES + 1) for name in wanted}
    files = {path.name: read_bytes(path)}
    if not _is_export(files):
        return files
    for other in sorted(path.parent.iterdir()):
        if other.name.startswith(f"{path.stem}-") and other.suffix == ".csv":
            data = read_bytes(other)
            if b"PARENT_KEY" in data.partition(b"\n")[0]:
                files[other.name] = data
    return files


def _stem(path: Path) -> str:
    """The sort key that puts a form before its repeats."""
    return path.stem


def _join_repeats(tables: list[Table]) -> list[Table]:
    """Gives each row of a repeat its submission's cells. A submission stays only if it has a photo or no repeat."""
    if not tables:
        raise BadInput("The export holds no CSV file.")
    forms = [table for table in tables if "parent" not in table.columns]
    repeats = [table for table in tables if "parent" in table.columns]
    if not forms:
        raise BadInput(f"{tables[0].name} is a repeat of a form. Give the form's own file, or the whole export.")
    owners = {table.get(row, "submission"): (table, row) for table in forms for row in table.rows}
    joined, repeated = [], set()
    for repeat in repeats:
        rows = []
        for row in repeat.rows:
            # In a nested repeat the parent's key starts with the submission's.
            key = repeat.get(row, "parent").partition("/")[0]
            if key not in owners:
                raise repeat.error(row, f"its submission {key} is not in the export.")
            form, owner = owners[key]
            repeated.add(key)
            inherited = {
                h: cell
                for h, cell in owner.cells.items()
                if h == form.columns.get("submission") or not row.cells.get(h)
            }
            rows.append(Row(row.line, row.cells | inherited))
        form = forms[0]
        columns = form.columns | {f: h for f, h in repeat.columns.items() if f != "submission" and f in COLUMNS}
        joined.append(Table(repeat.name, list(dict.fromkeys(repeat.headers + form.headers)), columns, rows))
    alone = [replace(t, rows=[row for row in t.rows if t.get(row, "submission") not in repeated]) for t in forms]
    return alone + joined

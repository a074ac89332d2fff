"""Gives the product a field tool's export, in each way that people do, and says where its photos went."""

import hashlib
import io
import zipfile

import openpyxl

from cropclaim.scoring import import_source
from tests.support.pictures import texture, write, zipped
from worker.intake.surveys import read_manifest
from worker.storage.sources import parse_source

PHOTOS = {number: texture(number) for number in range(1, 7)}
NUMBERS = {hashlib.sha256(data).hexdigest(): number for number, data in PHOTOS.items()}


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file := io.BytesIO())
    return file.getvalue()


def with_member_changed(archive, name, change):
    with zipfile.ZipFile(io.BytesIO(archive)) as packed:
        members = {one: packed.read(one) for one in packed.namelist()}
    return zipped(members | {name: change(members[name])})


def import_files(ledger, folder, files, source, manifest=None, columns=None):
    """As `cropclaim import SOURCE --manifest MANIFEST` does."""
    write(folder, files)
    listed = manifest and read_manifest(folder / manifest, columns)
    import_source(ledger.db, ledger.settings, parse_source(str(folder / source)), listed)
    return photos_by_claim(ledger)


def photos_by_claim(ledger):
    """Each claim's name, with the numbers of its `PHOTOS`."""
    found = {}
    for name, sha in ledger.sql("SELECT c.name, p.sha256 FROM claims c LEFT JOIN photos p ON p.claim_id = c.id"):
        found.setdefault(name, set()).update([NUMBERS[sha]] if sha else [])
    return found

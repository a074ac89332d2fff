"""Reads a manifest: which photos belong to which claim, and what was insured."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from schemas import limits
from schemas.amounts import currency_code, currency_in, parse_amount
from schemas.errors import Ambiguous, BadInput
from schemas.labels import name_key, normalise
from worker.claims.identity import claim_key
from worker.images.exif import known_place
from worker.intake.entries import SUBMISSION, Entries
from worker.intake.photo_columns import PhotoColumns, columns_holding, photo_columns, photos_in
from worker.spreadsheets.cells import is_missing, is_missing_text
from worker.spreadsheets.coordinates import GEOPOINT, degrees, point_in
from worker.spreadsheets.dates import DateOrder, read_dates
from worker.spreadsheets.faults import Faults
from worker.spreadsheets.reading import Aliases, Row, Table
from worker.storage.names import eotg_plot

COLUMNS: Aliases = {
    "photo": [
        "photo",
        "filename",
        "file_name",
        "path",
        "file",
        "image",
        "picture",
        "photos",
        "photo_name",
        "photo_path",
    ],
    "claim": ["claim", "claim_id", "claimid", "claim_no", "claim_number", "claim_ref", "claim_reference"],
    "plot": ["plot", "plot_id", "plotid", "plot_no", "plot_number", "site_id", "field_id", "site"],
    "farmer": ["farmer_id", "farmer_unique_id", "farmer", "farmer_no", "farmer_code"],
    "farmer_name": ["farmer_name", "farmers_name", "name_of_farmer", "insured_name"],
    "phone": ["phone", "phone_number", "phone_no", "farmer_phone", "mobile", "mobile_number", "telephone"],
    "payee": ["payee", "payee_id", "payee_account", "payee_phone", "pay_to", "beneficiary"],
    "sum_insured": ["sum_insured", "insured_sum", "insured_amount", "amount_insured", "insured_value", "sum_assured"],
    "currency": ["currency", "currency_code", "ccy"],
    "loss_reported": ["loss_reported", "loss_reported_on", "loss_reported_date", "date_loss_reported"],
    "season": ["season", "season_id", "season_name"],
    "insured_crop": ["insured_crop", "crop", "crop_name", "crop_type"],
    "region": ["region", "county", "district", "province"],
    "date": ["date", "photo_date", "date_taken", "taken_at", "taken", "visit_date", "today"],
    "latitude": ["plot_latitude", "plot_lat", "latitude", "lat", "location_latitude", "gps_latitude"],
    "longitude": [
        "plot_longitude",
        "plot_lon",
        "longitude",
        "lon",
        "lng",
        "long",
        "location_longitude",
        "gps_longitude",
    ],
    "location": ["location", "geopoint", "gps", "plot_location", "coordinates"],
    "submitter": ["submitter", "submittername", "submitted_by", "agent", "enumerator"],
    "season_start": ["season_start", "cover_start"],
    "season_end": ["season_end", "cover_end"],
    "complete": ["complete", "claim_complete"],
    "submission": ["key", "uuid", "instanceid", "formid"],
}
# A table needs one of these to tell its claims apart.
NAMING = {"claim", "plot", "submission"}
# A claim has one of each. Rows that disagree about them may be two claims under one id.
MUST_AGREE = (
    "plot",
    "farmer",
    "insured_crop",
    "region",
    "season_start",
    "season_end",
    "payee",
    "sum_insured",
    "currency",
)
YES, NO = {"yes", "y", "true", "1", "x", "complete"}, {"no", "n", "false", "0", "incomplete", ""}
FORMULA_ERROR = re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!)")
TEXT_FIELDS = ("farmer", "farmer_name", "phone", "payee", "insured_crop", "region", "submitter")
FOOTERS = ("", "total", "totals", "subtotal", "grand_total")


@dataclass(frozen=True, slots=True)
class ListedPhoto:
    photo: str  # Empty where the row names none.
    line: int
    date: date | None
    place: tuple[float, float] | None
    extra: dict[str, str]
    # The folder in which its survey tool puts the submission's files.
    folder: str | None = None


class SetAside(NamedTuple):
    """An image that a manifest names, and that is not to be judged."""

    photo: str
    folder: str | None
    why: str


@dataclass
class ListedClaim:
    name: str
    season: str
    fields: dict[str, Any] = field(default_factory=dict)
    photos: dict[str, ListedPhoto] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        return claim_key(self.name, self.season)


@dataclass(frozen=True)
class ClaimManifest:
    name: str
    claims: list[ListedClaim]
    # False for the single claim of a form, which corrects no earlier manifest.
    is_table: bool = True
    set_aside: Sequence[SetAside] = ()
    # A folder that holds every claim's files, and so is no claim itself.
    shared_folder: str | None = None


def aliases_with(mapping: Mapping[str, str]) -> Aliases:
    """The headers that each field is known by, where `mapping` gives the user's own for some."""
    fields = {
        ("insured_crop" if normalise(name) == "crop" else normalise(name)): header for name, header in mapping.items()
    }
    if unknown := [name for name in fields if name not in COLUMNS]:
        raise BadInput(f"A manifest has no field {unknown[0]!r}. Choose from: {', '.join(COLUMNS)}.")
    own = {name: [normalise(header)] for name, header in fields.items()}
    return own | {name: spellings for name, spellings in COLUMNS.items() if name not in own}


def read_claims(
    tables: Sequence[Entries], order: DateOrder | None, photo_header: str | None, faults: Faults
) -> ClaimManifest:
    claims: dict[tuple[str, str], ListedClaim] = {}
    set_aside: list[SetAside] = []
    for entries in tables:
        table, columns = entries.table, photo_columns(entries.table, photo_header)
        first_photos = (
            photo for row in table.rows[:50] for header in columns.judged for photo in photos_in(row, header)
        )
        if table.columns.keys() & NAMING or any(map(eotg_plot, first_photos)):
            _read_table(entries, columns, order, claims, faults)
            set_aside += _set_aside(entries, columns)
        else:
            message = f"{table.name} has no claim or plot column. Name yours with --column claim=HEADER."
            faults.add(Ambiguous(message, table.name, headers=table.headers))
    faults.raise_any()
    name = tables[0].table.name
    if not claims and not set_aside and any(entries.table.rows for entries in tables):
        raise BadInput(f"{name} lists no claim.")
    return ClaimManifest(name, list(claims.values()), set_aside=set_aside, shared_folder=tables[0].shared_folder)


def _read_table(
    entries: Entries,
    columns: PhotoColumns,
    order: DateOrder | None,
    claims: dict[tuple[str, str], ListedClaim],
    faults: Faults,
) -> None:
    table = replace(entries.table, rows=[row for row in entries.table.rows if not entries.is_rejected(row)])
    if "submission" in table.columns and (geopoints := columns_holding(table, GEOPOINT.fullmatch)):
        table.columns.setdefault("location", geopoints[0])
    dates = read_dates(table, ["date", "season_start", "season_end", "loss_reported"], order, faults, _is_yes_or_no)
    seasons = _seasons(table)
    known = {*table.columns.values(), *columns.judged, *columns.set_aside, SUBMISSION}
    known -= {table.columns.get(name) for name in ("submission", "location", "phone")} - {SUBMISSION}

    def read_row(row: Row) -> None:
        photos = [photo for header in columns.judged for photo in photos_in(row, header)]
        season = _text(table, row, "season") or _season_left_out(table, row, seasons)
        if not (name := _claim_name(table, row, photos, season)):
            return
        claim = claims.setdefault((name_key(name), normalise(season)), ListedClaim(name, season))
        place, folder = _place(table, row), entries.folder_of(row)
        _merge_fields(claim, table, row, dates, place, photos)
        extra = {header: cell for header, cell in row.cells.items() if header not in known}
        if not columns.judged:
            claim.fields["extra"] = extra
        for photo in photos or ([""] if columns.judged else []):
            # Each week's submission may well call its photo image.jpg.
            if folder and photo and photo in claim.photos and claim.photos[photo].folder != folder:
                photo = f"{folder}/{photo}"
            claim.photos[photo] = ListedPhoto(photo, row.line, dates.get(table.get(row, "date")), place, extra, folder)

    for row in table.rows:
        try:
            read_row(row)
        except BadInput as error:
            faults.add(error)


def _set_aside(entries: Entries, columns: PhotoColumns) -> Iterator[SetAside]:
    every_column = dict.fromkeys((*columns.judged, *columns.set_aside), "Its submission was rejected.")
    for row in entries.table.rows:
        for header, why in (every_column if entries.is_rejected(row) else columns.set_aside).items():
            yield from (SetAside(photo, entries.folder_of(row), why) for photo in photos_in(row, header))


def _text(table: Table, row: Row, name: str) -> str:
    text = table.get(row, name)
    if len(text) > limits.NAME_CHARACTERS:
        raise table.error(row, f"{table.columns[name]} is longer than {limits.NAME_CHARACTERS} characters.")
    if name in ("claim", "plot", "farmer", "payee") and re.fullmatch(r"\d[.,]\d+E\+\d+", text):
        raise table.error(row, f"a spreadsheet turned the id into {text}. Format the column as text and save again.")
    if FORMULA_ERROR.fullmatch(text):
        raise table.error(row, f"{table.columns[name]} is {text}, a formula's error. Mend the formula and save again.")
    return "" if is_missing_text(text) or (name in ("sum_insured", "payee", "phone") and is_missing(text)) else text


def _plot(table: Table, row: Row, photos: list[str]) -> str:
    return _text(table, row, "plot") or (photos and eotg_plot(photos[0])) or ""


def _is_yes_or_no(field: str, text: str) -> bool:
    return field == "loss_reported" and normalise(text) in YES | NO


def _subject(table: Table, row: Row) -> str:
    return name_key(table.get(row, "claim" if "claim" in table.columns else "plot"))


def _seasons(table: Table) -> dict[str, dict[str, str]]:
    """The seasons that the table gives for each claim, or for each plot where it names no claims."""
    seasons: dict[str, dict[str, str]] = {}
    for row in table.rows if "season" in table.columns else ():
        if (season := _text(table, row, "season")) and (subject := _subject(table, row)):
            seasons.setdefault(subject, {}).setdefault(normalise(season), season)
    return seasons


def _season_left_out(table: Table, row: Row, seasons: dict[str, dict[str, str]]) -> str:
    """The season of a row that has none, where another row of its claim has."""
    given = list(seasons.get(_subject(table, row), {}).values()) if seasons else []
    if len(given) > 1:
        raise table.error(row, f"it has no season, and other rows of its claim have {' and '.join(given[:2])}.")
    return given[0] if given else ""


def _claim_name(table: Table, row: Row, photos: list[str], season: str) -> str:
    if any(len(photo.encode()) > limits.KEY_BYTES for photo in photos):
        raise table.error(row, f"a photo's path is longer than {limits.KEY_BYTES} bytes.")
    if "claim" in table.columns:
        name = _text(table, row, "claim")
    elif plot := _plot(table, row, photos):
        name = "-".join(filter(None, (plot, season)))
    else:
        name = "" if "plot" in table.columns else _text(table, row, "submission")
    if photos and not name:
        raise table.error(row, f"{photos[0]} has no {table.columns.get('claim') or table.columns.get('plot', 'plot')}.")
    return name if photos or normalise(name) not in FOOTERS else ""


def _place(table: Table, row: Row) -> tuple[float, float] | None:
    latitude, longitude = _angle(table, row, "latitude"), _angle(table, row, "longitude")
    # A location column may also hold a village's name, which is kept as given.
    if latitude is None and longitude is None and (point := point_in(table.get(row, "location"))):
        latitude, longitude = point
    if latitude is None or longitude is None:
        return None
    if abs(latitude) > 90 or abs(longitude) > 180:
        raise table.error(row, f"({latitude:g}, {longitude:g}) is not a latitude and longitude in degrees.")
    return known_place(latitude, longitude)


def _angle(table: Table, row: Row, axis: str) -> float | None:
    if is_missing(text := table.get(row, axis)):
        return None
    if (angle := degrees(text, axis)) is None:
        raise table.error(
            row, f"{table.columns[axis]} is {text!r}, which is not a {axis}. Write it in degrees, as -0.531."
        )
    return angle


def _money(table: Table, row: Row) -> dict[str, Any]:
    written, currency = _text(table, row, "sum_insured"), currency_code(_text(table, row, "currency"))
    if is_missing(written):
        return {"currency": currency}
    try:
        amount = parse_amount(written)
    except ValueError as error:
        raise table.error(row, f"{table.columns['sum_insured']} is {written!r}: {error}.") from None
    beside = currency_in(written) or currency_in(re.sub(r"(?i)sum", "", table.columns["sum_insured"]))
    if currency and beside and currency != beside:
        raise table.error(row, f"its currency is {currency}, and its sum insured is in {beside}.")
    return {"sum_insured": amount, "currency": currency or beside}


def _merge_fields(
    claim: ListedClaim,
    table: Table,
    row: Row,
    dates: dict[str, date],
    place: tuple[float, float] | None,
    photos: list[str],
) -> None:
    complete = "" if is_missing(table.get(row, "complete")) else normalise(table.get(row, "complete"))
    if complete not in YES | NO:
        raise table.error(row, f"{table.columns['complete']} is {table.get(row, 'complete')!r}. Write yes or no.")
    given: dict[str, Any] = {name: _text(table, row, name) for name in TEXT_FIELDS if name in table.columns}
    if "farmer" not in table.columns:
        given["farmer"] = given.get("farmer_name")
    given |= _money(table, row)
    reported = table.get(row, "loss_reported")
    given["loss_reported"] = dates.get(reported) or normalise(reported) in YES or None
    given |= {name: dates.get(table.get(row, name)) for name in ("season_start", "season_end")}
    given["plot"] = _plot(table, row, photos)
    for name, value in given.items():
        earlier = value if value in (None, "") else claim.fields.setdefault(name, value)
        if earlier != value and name in MUST_AGREE and normalise(str(earlier)) != normalise(str(value)):
            raise table.error(row, f"claim {claim.name} has {name} {value}, but an earlier row says {earlier}.")
    if given["season_start"] and given["season_end"] and given["season_start"] > given["season_end"]:
        raise table.error(row, "the season ends before it starts.")
    if place and "latitude" not in claim.fields:
        claim.fields |= {"latitude": place[0], "longitude": place[1]}
    if complete:
        claim.fields["declared_complete"] = claim.fields.get("declared_complete") or complete in YES

"""What tools and people put in a manifest's cells."""

import re
import tracemalloc
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas import limits
from schemas.errors import BadInput
from tests.support.sending import with_member_changed, workbook
from worker.intake.surveys import parse_manifest
from worker.spreadsheets.coordinates import degrees, point_in

pytestmark = pytest.mark.filterwarnings("ignore:::openpyxl")
BOOK = workbook(data=[["claim", "photo", "date"], ["C1", "a.jpg", date(2026, 4, 14)]])


def claims(data):
    return parse_manifest({"m": data if isinstance(data, bytes) else data.encode()}, {}, None).claims


@pytest.mark.parametrize("marker", ["---", "##N/A##", "n/a", "NULL", ".", "NaN", "#N/A", "\\N"])
def test_a_marker_for_no_answer_is_no_value(marker):
    (claim,) = claims("claim,photo,more,date,plot,lat,lon,sum_insured\nC1,a.jpg," + ",".join([marker] * 6))
    assert (claim.fields, [(row.photo, row.date) for row in claim.photos.values()]) == ({}, [("a.jpg", None)])


def test_markers_for_no_number_and_no_date():
    (claim,) = claims("claim,photo,date,lat,lon\nC1,a.jpg,0000-00-00,-999999999,-999999999\n")
    assert (claim.fields, claim.photos["a.jpg"].date) == ({}, None)


def test_a_merged_cell_holds_for_each_of_its_rows():
    (claim,) = claims(workbook(merged=["A2:A3"], data=[["claim", "photo"], ["C1", "a.jpg"], [None, "b.jpg"]]))
    assert list(claim.photos) == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize(
    ("latitude", "longitude"),
    [("0°31'52\"S", "37°27'25\"E"), ("S 0 31 52", "E 37 27 25"), ("-0°31.867'", "37°27.417'"), ("0,5311 S", "37,457")],
)
def test_degrees_minutes_and_seconds(latitude, longitude):
    (claim,) = claims(workbook(data=[["claim", "lat", "lon"], ["C1", latitude, longitude]]))
    assert (claim.fields["latitude"], claim.fields["longitude"]) == pytest.approx((-0.5311, 37.457), abs=1e-4)


@given(st.integers(0, 89), st.integers(0, 59), st.integers(0, 59), st.sampled_from("NS"))
def test_any_angle_reads_back_on_its_own_axis_only(whole, minutes, seconds, side):
    text, size = f"{whole}°{minutes}'{seconds}\"{side}", whole + minutes / 60 + seconds / 3600
    assert degrees(text, "latitude") == pytest.approx(size if side == "N" else -size)
    assert degrees(text, "longitude") is None
    assert point_in(f"{text} 1°30'W") == (degrees(text, "latitude"), -1.5)


def test_a_header_with_no_rows_lists_no_claim():
    assert not claims("claim,photo\n")


def test_one_stray_byte_is_refused_by_its_line():
    with pytest.raises(BadInput, match="line 3: a character is damaged"):
        claims("claim,farmer\nC1,Zoé\n".encode() + b"C2,Ren\xe9\n")


@pytest.mark.parametrize("note", ["https://[to be added]", "https://example.org/%00", "https://example.org/%00.pdf"])
def test_a_note_that_is_a_broken_url(note):
    assert list(claims(f"claim,photo,note\nC1,a.jpg,{note}\n")[0].photos) == ["a.jpg"]


def test_a_workbook_with_an_empty_fill():
    book = with_member_changed(BOOK, "xl/styles.xml", lambda xml: re.sub(rb"<fill>.*?</fill>", b"<fill/>", xml))
    assert claims(book)[0].photos["a.jpg"].date == date(2026, 4, 14)


def test_too_many_rows_are_refused_before_they_are_held():
    data = b"claim,photo\n" + b"C1,a.jpg\n" * (limits.TABLE_ROWS + 2)
    tracemalloc.start()
    with pytest.raises(BadInput, match=r"more than .* rows"):
        claims(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6 * len(data)


PARTS = ["xl/workbook.xml", "xl/styles.xml", "xl/worksheets/sheet1.xml", "[Content_Types].xml"]


@given(st.sampled_from(PARTS), st.integers(0, 2000), st.integers(0, 30), st.binary(max_size=2))
def test_a_damaged_workbook_is_read_or_refused(part, start, length, instead):
    def damage(xml):
        return xml[: start % len(xml)] + instead + xml[start % len(xml) + length :]

    with suppress(BadInput):
        assert len(claims(with_member_changed(BOOK, part, damage))) <= 1


HEADERS = ["claim", "photo", "date", "lat", "lon", "gps", "plot", "sum_insured", "complete", "season_start", "note"]
HEADERS += ["KEY", "PARENT_KEY", "SubmissionDate", "_uuid", "_parent_index", "interview__key", "a__id", "ec5_uuid"]
CELLS = ["", "C1", "a.jpg", "a.jpg/b.jpg", "http://[", "http://a/%00.jpg", "1e99", "9999-12-31", "1 2", "0°61'", "²"]
CELLS += ["---", "9" * 400, "2026-02-30", "../..", "yes", "KES 1,5", "-0", "1/2/3", "#tag"]


@given(st.lists(st.sampled_from(HEADERS), min_size=1, max_size=6), st.data())
def test_any_table_is_read_or_refused(headers, data):
    row = st.lists(st.sampled_from(CELLS) | st.text(max_size=5), min_size=len(headers), max_size=len(headers))
    rows = [headers, *data.draw(st.lists(row, max_size=3))]
    with suppress(BadInput):
        assert all(claim.name for claim in claims("\n".join("\t".join(cells) for cells in rows)))

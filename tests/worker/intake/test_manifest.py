import io
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.errors import BadInput
from worker.intake.surveys import parse_manifest, read_manifest

CLEAN = (
    "claim,photo,farmer,date,latitude,longitude,Agent's note\n"
    "007,a.jpg,Zoé,2026-03-31,-1.5,37.25,ok\n007,b.jpg,Zoé,2026-04-01,,,\n"
)


def claims(text, columns=None, order=None):
    """Each claim's name, with its fields and its photos' dates."""
    found = parse_manifest({"m.csv": text if isinstance(text, bytes) else text.encode()}, columns or {}, order)
    return {
        claim.name: (claim.fields, {row.photo: row.date for row in claim.photos.values()}) for claim in found.claims
    }


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in sheet["A"]:
            cell.number_format = "000"
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("37.25", "37,25"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Claim export, March\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("claim,photo", "Claim ID, File Name "),
        CLEAN.replace("007", '="007"'),
        CLEAN + "Total,,,,-1.5,37.25,\n",
        CLEAN.replace("2026-03-31", "31/03/2026").replace("2026-04-01", "1/4/26"),
        CLEAN.replace("2026-03-31", "3/31/2026 14:05").replace("2026-04-01", "4/1/2026 09:00"),
        CLEAN.replace("2026-03-31", "31-Mar-26").replace("2026-04-01", '"April 1, 2026"'),
        CLEAN.replace("2026-03-31", "46112").replace("2026-04-01", "01.04.2026"),
        workbook(
            notes=[["Read me"]],
            data=[
                ["Season export"],
                ["claim", "photo", "farmer", "date", "latitude", "longitude"],
                [7, "a.jpg", "Zoé", date(2026, 3, 31), -1.5, 37.25],
                [7, "b.jpg", "Zoé", date(2026, 4, 1)],
            ],
        ),
    ],
    ids=lambda _: "",
)
def test_a_manifest_as_people_save_it(saved):
    expected = (
        {"farmer": "Zoé", "latitude": -1.5, "longitude": 37.25},
        {"a.jpg": date(2026, 3, 31), "b.jpg": date(2026, 4, 1)},
    )
    assert claims(saved) == claims(CLEAN) == {"007": expected}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("claim,photo,date\n1,a.jpg,03/04/2026\n", "line 2: '03/04/2026' could be day/month or month/day"),
        ("claim,photo,date\n1,a.jpg,13/04/2026\n1,b.jpg,04/13/2026\n", "line 3.*another order"),
        ("claim,photo,date\n1,a.jpg,March 2026\n", "not a date"),
        ("claim,photo\n,a.jpg\n", "line 2: a.jpg has no claim"),
        ("claim,photo\n1.23457E+11,a.jpg\n", "turned the id"),
        ("claim,photo,farmer\n1,a.jpg,x\n1,b.jpg,y\n", "line 3: claim 1 has farmer y"),
        ("claim,photo,lat,lon\n1,a.jpg,137,1\n", "not a latitude"),
        ("claim,photo,complete\n1,a.jpg,maybe\n", "yes or no"),
        ('claim,photo\n1,"a.jpg\n2,b.jpg\n', "quote"),
        ("claim,photo\n1,a,b.jpg\n", "more cells than headers"),
        ("claim,Claim,photo\n1,2,a.jpg\n", "two columns"),
        ("ref,photo\n1,a.jpg\n", "--column claim=HEADER"),
        ("", "no header row"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, cause):
    with pytest.raises(BadInput, match=cause):
        claims(text)


def test_headers_and_date_order_can_be_given():
    found = claims("Réf,Cliché,claim,date\n1,a,x,03/04/2026\n", {"claim": "réf", "photo": "Cliché"}, "mdy")
    assert found == {"1": ({}, {"a": date(2026, 3, 4)})}


def test_eyes_on_the_ground_names_give_the_plot():
    found = claims("ID,filename,season\nx,L427F01330C01S03961Rp02052.jpg,SR2020\ny,24_initial_1_1463_1463.JPG,LR2020\n")
    assert {name: fields["plot"] for name, (fields, _) in found.items()} == {
        "3961-SR2020": "3961",
        "1463-LR2020": "1463",
    }


def test_an_odk_central_export_with_a_repeat(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as export:
        export.writestr(
            "visit.csv",
            "SubmissionDate,field-claim_id,field-spot-Latitude,field-spot-Longitude,overview,KEY,SubmitterName\n"
            "2026-03-01T10:00:00Z,01,-1.5,37.2,1.jpg,uuid:a,agent\n2026-03-01T10:00:00Z,02,0,0,2.jpg,uuid:b,agent\n",
        )
        export.writestr(
            "visit-leaves.csv", "closeup,PARENT_KEY,KEY\n3.jpg,uuid:a,uuid:a/leaves[1]\n4.jpg,uuid:a,uuid:a/leaves[2]\n"
        )
    found = {
        claim.name: (claim.fields, sorted(claim.photos)) for claim in read_manifest(tmp_path / "export.zip").claims
    }
    assert found == {
        "01": ({"submitter": "agent", "latitude": -1.5, "longitude": 37.2}, ["1.jpg", "3.jpg", "4.jpg"]),
        "02": ({"submitter": "agent"}, ["2.jpg"]),
    }


def test_kobo_exports():
    text = '"g/plot_id";"g/where";"g/snap";"g/snap_URL";"_uuid"\n"09";"-1.5 37.2 1200 4";"my leaf.jpg";"https://kf.example/a/1.jpg";"u1"\n'
    assert claims(text) == {"09": ({"plot": "09", "latitude": -1.5, "longitude": 37.2}, {"my leaf.jpg": None})}
    book = workbook(
        form=[["claim", "_uuid"], ["C1", "u1"]],
        leaves=[["snap", "_submission__uuid"], ["a.jpg", "u1"], ["b.jpg", "u1"]],
    )
    assert claims(book) == {"C1": ({}, {"a.jpg": None, "b.jpg": None})}


cell = st.text(st.characters(categories=["L", "N", "P", "Zs"]) | st.sampled_from(',;"|\n'), max_size=12).map(
    lambda t: f"x{t}x"
)


@given(
    st.binary(max_size=60)
    | st.text(',;"\n\r01.jpg/-', max_size=40).map(lambda t: f"claim,photo,date,lat,lon\n{t}".encode())
)
def test_no_input_crashes_the_reader(data):
    try:
        assert "" not in claims(data)
    except BadInput as error:
        assert "m.csv" in str(error)

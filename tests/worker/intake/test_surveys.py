"""Exports laid out as ODK Central, KoboToolbox, Survey Solutions and Epicollect5 write them."""

import io
import zipfile

import pytest

from schemas.errors import BadInput
from tests.support.ledger import Ledger
from tests.support.pictures import zipped
from tests.support.sending import PHOTOS, import_files, workbook

DAY = "2026-04-14T08:00:00.000Z"
ROOT, EDIT, OTHER = (f"{digit * 8}-1111-4111-8111-111111111111" for digit in "abc")


@pytest.fixture
def ledger(product):
    return Ledger(product.db, product.settings)


@pytest.fixture
def send(ledger, tmp_path):
    return lambda files, *arguments, **options: import_files(ledger, tmp_path / "in", files, *arguments, **options)


def media(**numbers):
    return {f"media/{name}.jpg": PHOTOS[number] for name, number in numbers.items()}


@pytest.mark.parametrize("top", ["", "Export April/"])
def test_odk_repeats_give_each_photo_what_the_rows_above_it_say(send, ledger, top):
    files = media(a=1, b=2, c=3) | {
        "visit.csv": f"SubmissionDate,farmer,KEY\n{DAY},F1,uuid:1\n",
        "visit-plots.csv": "plot,crop,PARENT_KEY,KEY\nP1,bean,uuid:1,uuid:1/p[1]\nP2,maize,uuid:1,uuid:1/p[2]\n",
        "visit-plants.csv": "height,PARENT_KEY,KEY\n3,uuid:1/p[1],uuid:1/p[1]/q[1]\n4,uuid:1/p[2],uuid:1/p[2]/q[1]\n",
        "visit-leaves.csv": "leaf,PARENT_KEY,KEY\na.jpg,uuid:1/p[1]/q[1],x\n"
        "b.jpg,uuid:1/p[2]/q[1],y\nc.jpg,uuid:1/p[2]/q[1],z\n",
    }
    assert send({"x.zip": zipped({top + name: data for name, data in files.items()})}, "x.zip") == {
        "P1": {1},
        "P2": {2, 3},
    }
    assert (ledger.claim("P2").farmer, ledger.claim("P2").insured_crop) == ("F1", "maize")


def test_a_photo_column_with_one_name_in_a_form_and_its_repeat(send):
    files = media(a=1, b=2) | {
        "visit.csv": f"SubmissionDate,claim,photo,KEY\n{DAY},C1,a.jpg,uuid:1\n",
        "visit-more.csv": "photo,PARENT_KEY,KEY\nb.jpg,uuid:1,uuid:1/more[1]\n",
    }
    assert send({"x.zip": zipped(files)}, "x.zip") == {"C1": {1, 2}}


def test_a_rejected_submission_is_set_aside(send, ledger):
    table = (
        "SubmissionDate,claim,plot,leaf,KEY,ReviewState\n"
        f"{DAY},C1,P81,a.jpg,uuid:1,rejected\n{DAY},C1,P18,b.jpg,uuid:2,approved\n"
    )
    assert send({"x.zip": zipped(media(a=1, b=2) | {"visit.csv": table})}, "x.zip") == {"C1": {2}}
    assert ledger.claim("C1").plot == "P18"


@pytest.mark.parametrize(
    ("header", "columns"),
    [("farmer_signature", {}), ("consent-id_card", {}), ("nationalIdPhoto", {}), ("other", {"photo": "leaf"})],
)
def test_an_image_that_is_no_crop_is_not_judged(send, header, columns):
    table = f"SubmissionDate,claim,leaf,{header},KEY\n{DAY},C1,a.jpg,b.jpg,uuid:1\n"
    files = {"x.zip": zipped(media(a=1, b=2) | {"visit.csv": table})}
    assert send(files, "x.zip", "x.zip", columns=columns) == {"C1": {1}}


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_attachments_that_share_a_name_go_to_neither_claim_and_stop_no_other(send, ledger):
    rows = "".join(f"{DAY},C{n},{name}.jpg,uuid:{n}\n" for n, name in enumerate("aab", 1))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        packed.writestr("visit.csv", "SubmissionDate,claim,leaf,KEY\n" + rows)
        for number, name in enumerate("aab", 1):
            packed.writestr(f"media/{name}.jpg", PHOTOS[number])
    assert send({"x.zip": file.getvalue()}, "x.zip") == {"C1": set(), "C2": set(), "C3": {3}}
    assert ledger.status("C1") == ("open", "photos_missing")


def kobo_media(**folders):
    return zipped({f"user/attachments/form/{folder}/a.jpg": PHOTOS[number] for folder, number in folders.items()})


def test_an_edited_kobo_submission_keeps_its_folder(send):
    header = ["claim", "leaf", "_uuid", "meta/rootUuid"]
    export = workbook(visit=[header, ["C1", "a.jpg", EDIT, f"uuid:{ROOT}"], ["C2", "a.jpg", OTHER, f"uuid:{OTHER}"]])
    files = {"m.zip": kobo_media(**{ROOT: 1, OTHER: 2}), "e.xlsx": export}
    assert send(files, "m.zip", "e.xlsx") == {"C1": {1}, "C2": {2}}


def test_an_edit_in_kobo_makes_no_second_claim(send):
    for version in (ROOT, EDIT):
        export = workbook(visit=[["leaf", "_uuid", "meta/rootUuid"], ["a.jpg", version, f"uuid:{ROOT}"]])
        assert send({"m.zip": kobo_media(**{ROOT: 1}), "e.xlsx": export}, "m.zip", "e.xlsx") == {ROOT: {1}}


def test_kobo_repeats_within_repeats(send):
    link = ["_index", "_parent_table_name", "_parent_index", "_submission__uuid"]
    export = workbook(
        visit=[["farmer", "_uuid", "_index"], ["F1", ROOT, 1]],
        plots=[["plot", *link], ["P1", 1, "visit", 1, ROOT], ["P2", 2, "visit", 1, ROOT]],
        leaves=[["leaf", *link], ["a.jpg", 1, "plots", 2, ROOT], ["b.jpg", 2, "plots", 1, ROOT]],
    )
    files = {f"p/{ROOT}/a.jpg": PHOTOS[1], f"p/{ROOT}/b.jpg": PHOTOS[2], "e.xlsx": export}
    assert send(files, "p", "e.xlsx") == {"P1": {2}, "P2": {1}}


def test_two_questions_with_one_label_under_a_row_of_tags(send):
    table = f"Claim;Date;Photo;Photo;_uuid\n#claim;#date+start;;;\nC1;2026-04-14;a.jpg;b.jpg;{ROOT}\n"
    files = {"p/a.jpg": PHOTOS[1], "p/b.jpg": PHOTOS[2], "e.csv": table.encode()}
    assert send(files, "p", "e.csv") == {"C1": {1, 2}}


def test_a_ticked_choice_is_no_field_of_ours(send, ledger):
    table = b"claim,photo,loss,loss/partial,loss/complete\nC1,a.jpg,complete,0,1\n"
    send({"p/a.jpg": PHOTOS[1], "e.csv": table}, "p", "e.csv")
    assert not ledger.claim("C1").declared_complete


def test_survey_solutions_has_a_folder_for_each_interview_and_marks_a_skipped_photo(send):
    table = "interview__key\tclaim\tone\ttwo\n11-11-11-11\tC1\tone.jpg\ttwo.jpg\n22-22-22-22\tC2\tone.jpg\t##N/A##\n"
    files = {"p/11-11-11-11/one.jpg": PHOTOS[1], "p/11-11-11-11/two.jpg": PHOTOS[2], "p/22-22-22-22/one.jpg": PHOTOS[3]}
    assert send(files | {"visit.tab": table.encode()}, "p", "visit.tab") == {"C1": {1, 2}, "C2": {3}}


def test_epicollect_names_a_photo_in_a_query(send):
    url = "https://five.example/api/media/beans?type=photo&format=entry_original&name=a%20b.jpg"
    files = {"p/a b.jpg": PHOTOS[1], "form-1.csv": f"ec5_uuid,1_Claim,3_Leaf\n{ROOT},C1,{url}\n".encode()}
    assert send(files, "p", "form-1.csv") == {"C1": {1}}


def test_a_repeat_without_its_form_is_refused(send):
    with pytest.raises(BadInput, match="Give the form's own file"):
        send({"p/a.jpg": PHOTOS[1], "r.csv": b"leaf,PARENT_KEY,KEY\na.jpg,uuid:1,x\n"}, "p", "r.csv")

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from PIL import ImageOps

from cropclaim.demo.drawing import draw_scene
from tests.support.pictures import opened, plot, saved, texture, write
from tests.support.product import TRAPS
from tests.support.servers import eventually, free_port
from worker.inference.bundle import STARTER

ODD_NAME = "c 3/=ça+50% 日本.JPG"


@pytest.fixture
def season(tmp_path):
    good = plot(1)
    files = {
        "c1/fine.jpg": good,
        "c2/dry.jpg": plot(2, "drought"),
        ODD_NAME: plot(3, "weeds", "bean"),
        "house.png": draw_scene(9000),
    }
    bad = {"c1/empty.jpg": b"", "c1/cut.jpg": good[:5000], "c2/page.jpg": b"<html>Not found</html>"}
    litter = dict.fromkeys(
        ["c1/._fine.jpg", "__MACOSX/c1/a.jpg", "c1/Thumbs.db", ".hidden/a.jpg", "c1/notes.txt", "README"], b"x"
    )
    return write(tmp_path / "season", files | bad | litter)


def test_every_photo_gets_one_row_with_no_network(product, tiny, season, tmp_path):
    product.env |= {"PYTHONPATH": TRAPS, "TRAP_NETWORK": str(tmp_path / "network")}
    product.configure(cache=tmp_path / "cold-cache")
    rows = product.score(season, "--model", tiny)
    assert {name: (r["claim"], r["outcome"], r["crop"], r["condition"], r["route"]) for name, r in rows.items()} == {
        "c1/fine.jpg": ("c1", "healthy", "maize", "healthy", ""),
        "c2/dry.jpg": ("c2", "damaged", "maize", "drought", "adapter"),
        ODD_NAME: ("c 3", "damaged", "bean", "weeds", "adapter"),
        "house.png": ("house.png", "unrecognised", "", "", "others"),
        **{name: (name[:2], "unreadable", "", "", "") for name in ("c1/empty.jpg", "c1/cut.jpg", "c2/page.jpg")},
    }
    assert all(row["reason"] and row["model"] and row["tau"] for row in rows.values())
    assert rows["c2/dry.jpg"]["stage"] == "flowering" and int(rows["c2/dry.jpg"]["extent"]) > 30
    assert product.summary["other_files"] == 2
    assert product.sql("SELECT sum(seen), sum(routed) FROM expert_load") == [(7, 2)]
    assert not (tmp_path / "network").exists()


def test_a_second_run_scores_only_what_changed(any_database, tiny, season):
    product, model = any_database, ("--model", tiny)
    assert product.score(season / "c2", *model)["dry.jpg"]["claim"] == "dry.jpg"
    first = product.score(season, *model)
    assert (product.summary["scored"], first["c2/dry.jpg"]["claim"]) == (5, "c2")
    assert product.score(f"{season}/../season/", *model) == first and product.summary["scored"] == 0
    assert product.score(season / "c2", *model)["dry.jpg"]["claim"] == "c2"

    write(
        season,
        {"c1/cut.jpg": plot(4), "c4/copy.jpg": saved(ImageOps.mirror(opened(plot(2, "drought"))).resize((400, 300)))},
    )
    (season / "c1/empty.jpg").unlink()
    rows = product.score(season, *model)
    assert product.summary["scored"] == 2 and rows["c1/cut.jpg"]["outcome"] == "healthy" and "c1/empty.jpg" not in rows
    assert [name for name, row in rows.items() if row["flags"]] == ["c2/dry.jpg", "c4/copy.jpg"]
    assert (
        {row["model"] for row in product.score(season).values()}
        == {product.json("status")["model"]}
        != {rows[ODD_NAME]["model"]}
    )
    assert product.json("status")["received"] == 9


def test_a_zip_a_manifest_and_every_export(product, season, tmp_path):
    archive = shutil.make_archive(tmp_path / "season", "zip", season)
    (manifest := tmp_path / "claims.csv").write_text(
        "Ref;Photo;Region;Village\n007;fine.jpg;North;=1+1\n007;dry.jpg;North;x\n008;lost.jpg;;\n"
    )
    rows = product.score(archive, "--manifest", manifest, "--column", "claim=Ref")
    assert (len(rows), rows["c1/fine.jpg"]["claim"], rows["c1/fine.jpg"]["Village"]) == (7, "007", "'=1+1")
    assert (product.summary["manifest"]["rows_without_photo"], product.summary["manifest"]["photos_without_row"]) == (
        1,
        5,
    )

    product.run("export", "north.xlsx", "--region", "north")
    assert [row[1].value for row in openpyxl.load_workbook(product.folder / "north.xlsx").active] == [
        "claim",
        "007",
        "007",
    ]
    product.run("export", "claims.jsonl", "--rows", "claims", "--outcome", "unreadable")
    assert {json.loads(line)["claim"] for line in (product.folder / "claims.jsonl").read_text().splitlines()} == {
        "c1",
        "c2",
    }
    assert "lost.jpg,008,not received" in product.run("export", "--rows", "unmatched")
    assert "Received 7 = decided 7 + waiting 0 + failed 0" in product.run("status")


def test_an_odk_export_is_its_own_manifest(product, tmp_path):
    with zipfile.ZipFile(tmp_path / "form.zip", "w") as export:
        export.writestr("form.csv", "SubmissionDate,g-snap,KEY\n2026-03-01,1.jpg,uuid:a\n2026-03-01,2.jpg,uuid:b\n")
        for number in (1, 2):
            export.writestr(f"media/{number}.jpg", texture(number))
    assert [row["claim"] for row in product.score(tmp_path / "form.zip").values()] == ["uuid:a", "uuid:b"]


def test_a_photo_that_kills_the_decoder_is_quarantined_alone_and_can_be_retried(product, tmp_path):
    folder = write(tmp_path / "in", {f"c/{i}.jpg": texture(i) + b"POISON" * (i == 3) for i in range(6)})
    (folder / os.fsdecode(b"c/caf\xe9.jpg")).write_bytes(texture(9))
    product.env |= {"PYTHONPATH": TRAPS, "TRAP_POISON": "1"}
    rows = product.score(folder)
    assert [(name, row["state"]) for name, row in rows.items() if row["outcome"] == "unreadable"] == [
        ("c/3.jpg", "failed")
    ]
    del product.env["TRAP_POISON"]
    assert product.json("retry") == {"requeued": 1}
    assert {row["state"] for row in product.score(folder).values()} == {"decided"}


def test_a_killed_run_resumes_without_waiting_for_its_leases(product, tmp_path):
    folder = write(tmp_path / "in", {f"c{i % 9}/{i}.jpg": texture(i) for i in range(200)})
    run = product.configure(lease_seconds=3600, batch_size=8).start("score", folder)
    eventually(lambda: product.count("decisions"))
    run.send_signal(signal.SIGKILL)
    run.wait()
    assert product.count("photos WHERE leased_by IS NOT NULL")
    assert len(product.score(folder)) == product.count("decisions") == 200


def test_each_mistake_gets_one_clear_line(product, season, tmp_path, s3):
    assert "There is no folder" in product.refusal("score", tmp_path / "nowhere")
    assert ".csv, .jsonl or .xlsx" in product.refusal("score", season, "--out", "x.txt")
    assert "not a ZIP" in product.refusal("score", write(tmp_path, {"bad.zip": b"PK"}) / "bad.zip")
    assert "no bundle" in product.refusal("score", season, "--model", tmp_path)

    manifest = (bundle := shutil.copytree(STARTER, tmp_path / "bundle")) / "manifest.json"
    sound = manifest.read_text()
    for text, cause in (
        (sound[:99], "not JSON"),
        (sound.replace('"format": 3', '"format": 4'), "Upgrade"),
        (sound.replace('"format": 3', '"format": 1'), "format"),
        (sound.replace('"tau"', '"tao"'), "corrupt"),
    ):
        manifest.write_text(text)
        assert cause in product.refusal("score", season, "--model", bundle)
    manifest.write_text(sound)
    (bundle / "weights.safetensors").write_bytes(b"cut")
    assert "checksum" in product.refusal("score", season, "--model", bundle)
    assert product.count("photos") == 0

    assert "no bucket named wrong" in product.configure(s3_endpoint_url=s3.url).refusal("score", "s3://wrong/in")
    nobody = f"127.0.0.1:{free_port()}"
    assert "Cannot reach S3" in product.configure(s3_endpoint_url=f"http://{nobody}").refusal("score", "s3://bucket")
    assert "needs CROPCLAIM_DATABASE_URL" in product.configure(broker_url=f"redis://:hush@{nobody}").refusal("status")
    for command, cause in (("status", "Cannot use the database"), ("worker", "Cannot reach Redis")):
        line = product.configure(database_url=f"postgres://u:hush@{nobody}/d").refusal(command)
        assert cause in line and "hush" not in line


def test_help_the_web_server_and_beat_never_import_torch():
    code = "import sys, cropclaim.cli.commands, cropclaim.web.server, worker.broker; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_missing_extra_names_its_install_command(product, season):
    code = "import sys; sys.modules['torch'] = None; from cropclaim.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "score", season], env=product.env, capture_output=True, text=True
    )
    assert done.returncode == 1 and 'pip install ".[cpu]"' in done.stderr


def test_the_demo(product, season):
    assert "7 photos" in product.run("demo", season)
    shown = product.run("demo")
    assert "synthetic" in shown and "108 photos" in shown
    assert not (product.folder / "home").exists()


def test_tau_plan(product, tmp_path):
    rows = [f"c{i};{i / 200};{'DR' if i > 100 else 'G'}\nc{i};0;G".replace(".", ",") for i in range(1, 201)]
    (table := tmp_path / "scores.csv").write_text("\n".join(["Claim;P_Damaged;Damage", *rows]))
    plan = product.json("tau", "plan", table)
    assert (plan["claims"], plan["damaged"], plan["tau"], plan["expert_load"]) == (200, 100, 0.51, 0.495)
    assert plan["recall_bound"] > 0.95 and len(plan["sweep"]) == 21
    assert "it needs 199 more" in product.run("tau", "plan", table, "--floor", "0.99")
    table.write_text("p_damaged,damaged\n0.5,maybe\n")
    assert "line 2" in product.refusal("tau", "plan", table)
    assert "only be made stricter" in product.refusal("tau", "set", "0.99")
    assert "at most 0.01" in product.run("tau", "set", "0.01")
    assert product.json("tau", "rollback")["version"]["ceiling"] is None

import pytest

from schemas.errors import BadInput
from training.describing import read_descriptions
from training.field import DESCRIPTIONS
from worker.inference.bundle import STARTER, load_bundle
from worker.inference.field_bundle import FIELD


def test_the_packaged_heads_belong_to_the_packaged_starter_and_descriptions():
    manifest = load_bundle(FIELD).manifest
    assert manifest.training["started_from"] == f"bundle {load_bundle(STARTER).name}"
    assert manifest.language.descriptions == read_descriptions(DESCRIPTIONS)


def test_a_file_as_windows_saves_it(tmp_path):
    (path := tmp_path / "ours.txt").write_bytes('[causes.frost]\r\nplot = " frozen {crop} "\r\n'.encode("utf-8-sig"))
    assert read_descriptions(path).causes["frost"].plot == ["frozen {crop}"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "describes nothing"),
        (b"[crops.teff]\nlooks = a grass\n", "line 2"),
        (b"[crop.teff]\n", r"crop: unknown. Tables are \[crops.NAME\]"),
        (b"[causes.frost]\n", "causes.frost: describe it"),
        (b'[causes.frost]\nplot = ""\n', "causes.frost.plot"),
        (b'[crops."?"]\n', "needs a letter"),
        ("[crops.teff]".encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b" " * 2_000_000, "larger than 1 MB"),
    ],
    ids=range(9),
)
def test_a_mistake_is_named(tmp_path, content, cause):
    (path := tmp_path / "ours.toml").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        read_descriptions(path)

"""Training sets as Kaggle and Roboflow lay them out."""

import pytest

from schemas.crops import crop_name
from schemas.errors import BadInput
from schemas.labels import normalise
from tests.support.pictures import write
from training.data.layouts import read_data

RIGHT = {("bean", "healthy"), ("bean", "rust")}


def classes(data):
    return {(crop_name(example.crop), normalise(example.condition)) for example in data.examples}


@pytest.mark.parametrize(
    ("folder", "healthy"),
    [
        ("Bean Leaves/train/{}", "healthy"),
        ("archive/data/bean/{}", "Normal"),
        ("Bean___{}", "healthy"),
        ("Bean__{}", "Healthy Leaf"),
        ("valid/Bean - {}", "no disease"),
        ("dataset/Bean {}", "healthy"),
    ],
)
def test_class_folders(tmp_path, folder, healthy):
    write(tmp_path, {f"{folder.format(name)}/{name}.jpg": b"x" for name in (healthy, "rust")})
    assert classes(read_data(tmp_path)) == RIGHT


def test_split_folders_inside_a_wrapper_are_splits(tmp_path):
    names = [f"Bean Leaves/{split}/{name}/{split}.jpg" for split in ("train", "valid") for name in ("healthy", "rust")]
    data = read_data(write(tmp_path, dict.fromkeys(names, b"x")))
    assert (classes(data), {example.split for example in data.examples}) == (RIGHT, {"train", "val"})


@pytest.mark.parametrize(
    "table",
    [
        "image_id,label\na.jpg,healthy\nb.jpg,rust\n",
        "image_id,healthy,rust\na,1,0\nb,0,1\n",
        "filename, healthy, rust\na.jpg, 1, 0\nb.jpg, 0, 1\n",
    ],
)
def test_tables_of_labels(tmp_path, table):
    write(tmp_path, {"train_images/a.jpg": b"x", "train_images/b.jpg": b"x", "train.csv": table.encode()})
    assert classes(read_data(tmp_path / "train.csv", "bean")) == RIGHT


@pytest.mark.parametrize("names", [("0", "1"), ("train", "test")])
def test_a_set_that_names_no_condition_is_refused(tmp_path, names):
    write(tmp_path, {f"{name}/{name}.jpg": b"x" for name in names})
    with pytest.raises(BadInput, match=r"number|class folder"):
        read_data(tmp_path, "bean")

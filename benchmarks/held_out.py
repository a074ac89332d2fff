"""A field bundle that has never seen bean or four of the leaf diseases, in its heads or in its tuned backbone."""

from dataclasses import replace

from training.data.examples import DataSet
from training.field import field_data
from training.presets import FAST, Preset
from training.starter import CROPS
from training.train import Recipe, train
from worker.models.devices import torch_device

LEFT_OUT = {("tomato", "leaf_mold"), ("maize", "gray_leaf_spot"), ("apple", "black_rot"), ("grape", "esca")}
OTHER_CROPS = [crop for crop in CROPS if crop != "bean"]


def held_out_data(folder):
    examples = field_data(folder).examples
    return DataSet([e for e in examples if e.crop != "bean" and (e.crop, e.condition) not in LEFT_OUT])


def tuned_without(folder, out):
    """Four epochs of the fast preset, where the starter had twenty."""
    leaves = DataSet([example for example in held_out_data(folder).examples if example.source != "growingsoy"])
    return train(leaves, out, Recipe(Preset(replace(FAST, epochs=4, views=0)), OTHER_CROPS), torch_device("auto"))

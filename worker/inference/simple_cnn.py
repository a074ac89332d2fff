"""AdapterMoE's smallest baseline, which shows how hard a task is. timm has nothing this plain."""

from itertools import pairwise

from torch import nn

NAME = "simple_cnn"
CHANNELS = (3, 16, 32, 64, 128)


class SimpleCnn(nn.Sequential):
    head_hidden_size = CHANNELS[-1]

    def __init__(self) -> None:
        blocks = (
            nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))
            for inputs, outputs in pairwise(CHANNELS)
        )
        super().__init__(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten())

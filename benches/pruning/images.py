"""Convolutional networks."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

from .models import Case


def forward(model: Any, batch: Any) -> Any:
    return {"logits": model(batch["images"])}


def case_of(name: str, model: Any, train: Any, test: Any, labels: Any, speedup: float) -> Case:
    @torch.no_grad()
    def accuracy(own: Any) -> float:
        return (
            (torch.cat([own(x).argmax(1) for x in test.split(50)]) == labels).double().mean().item()
        )

    batches, sizes = (
        [{"images": x} for x in train.split(25)],
        [{"speedup": speedup, "measure": "flops"}],
    )
    return Case(
        name, model.eval(), batches, [{"images": test[:25]}], accuracy, forward, sizes, False
    )


def resnet(folder: Path) -> Case:
    """One image of each class: the even ones calibrate, and the odd ones give the accuracy."""
    with zipfile.ZipFile(folder / "images" / "imagenet_1000.zip") as archive:
        pixels = [
            np.array(Image.open(archive.open(n)).convert("RGB")) for n in sorted(archive.namelist())
        ]
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    mean, std = (torch.tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))
    images = ((torch.tensor(np.stack(pixels)) / 255 - mean) / std).permute(0, 3, 1, 2).contiguous()
    return case_of("ResNet-18", model, images[::2], images[1::2], torch.arange(1, 1000, 2), 1.3)


def convolution(inputs: int, outputs: int, kernel: int = 3, **options: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False, **options)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Mixed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.plain = convolution(1, 32), convolution(32, 32)
        self.residual = nn.Sequential(convolution(32, 32), convolution(32, 32))
        self.depthwise = nn.Sequential(convolution(32, 64, 1), convolution(64, 64, groups=64))
        self.mix, self.head = convolution(96, 64, stride=2), nn.Linear(64, 10)

    def forward(self, x: Any) -> Any:
        x = self.stem(x)
        x = x + self.residual(x)
        return self.head(self.mix(torch.cat([self.plain(x), self.depthwise(x)], 1)).mean((2, 3)))


def small_network(_: Path) -> Case:
    """Trained on two thirds of scikit-learn's digits, and tested on the rest."""
    torch.manual_seed(0)
    digits, order, model = load_digits(), torch.randperm(1797), Mixed()
    x, y = (
        torch.tensor(digits.images[:, None] / 16).float()[order],
        torch.tensor(digits.target)[order],
    )
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 400)
    for rows in torch.randint(1200, (400, 48)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimizer.step()
        schedule.step()
    return case_of("A small CNN", model, x[:1200], x[1200:], y[1200:], 4)

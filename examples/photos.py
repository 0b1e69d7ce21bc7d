"""A slow image model that was trained on web photos, and is used on phone photos."""

from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFilter
from torch import nn

import errorladder as el

rng = np.random.default_rng(0)
Path("photos").mkdir(exist_ok=True)


def photo(number, source):
    """A ring or a disc. Phone photos are out of focus."""
    label = str(rng.choice(["ring", "disc"]))
    image = Image.fromarray(rng.integers(90, size=(32, 32, 3), dtype=np.uint8))
    x, y, radius = *rng.integers(10, 22, size=2), rng.integers(4, 8)
    box = (x - radius, y - radius, x + radius, y + radius)
    ImageDraw.Draw(image).ellipse(box, "white" if label == "disc" else None, "white", width=2)
    if source == "phone":
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(1.5, 4)))
    image.save(path := f"photos/{number}.png")
    return {"id": number, "path": path, "label": label, "source": source}


index = pl.DataFrame(photo(number, "phone" if number < 500 else "web") for number in range(1300))

# Dev and test hold phone photos alone. Train-dev holds web photos that the model never saw.
table = el.split(index, target="source = 'phone'")


def make(outputs):
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 5, stride=2), nn.ReLU(), nn.Conv2d(8, 16, 3), nn.ReLU()),
        *(nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(16, outputs)),
    )


# This stands for the model that takes hours. It is trained once, and never again below.
train = table.filter(split="train")
slow = el.Network(make, epochs=10).fit(train.select("path"), train["label"])

found = el.diagnose(el.predictions(slow, table), floor="1%")
print(found)

# Try the remedies on a proxy, which refits only a small head over the model's embeddings.
advice = el.advise(el.Proxy(slow), table, budget="5s")
print(advice)

"""Mixing background noise under 5-second clips at 8 kHz, in memory, on one thread."""

import tempfile
from pathlib import Path

import numpy as np

PEER = ["audiomentations==0.43.1", "soundfile"]
GOALS = {"noise mixing, 2,000 clips of 5 s": 2}

RATE, CLIPS = 8_000, 2_000


def prepared():
    import soundfile

    rng, folder = np.random.default_rng(0), tempfile.TemporaryDirectory()
    for number in range(20):
        soundfile.write(Path(folder.name, f"{number}.wav"), rng.normal(0, 0.1, 10 * RATE), RATE)
    return rng.normal(0, 0.1, (50, 5 * RATE)).astype(np.float32), folder


def ours(case):
    from errorladder._synthesis.choices import choices
    from errorladder._synthesis.recipe import transformed
    from errorladder._synthesis.transforms.audio import Clip
    from errorladder._synthesis.transforms.noise import read_noise

    clips, folder = prepared()
    recipe = choices({"audio": "audio"}, "background_noise=0:10", read_noise(folder.name)).fixed

    def mix_all(keep=folder):
        for seed in range(CLIPS):
            transformed(Clip(clips[seed % len(clips)], RATE), recipe, seed)

    return mix_all


def peer(case):
    from audiomentations import AddBackgroundNoise

    clips, folder = prepared()
    mix = AddBackgroundNoise(folder.name, min_snr_db=0, max_snr_db=10, p=1)
    mix(clips[0], RATE)  # Its first call spends seconds on imports.

    def mix_all(keep=folder):
        for number in range(CLIPS):
            mix(clips[number % len(clips)], RATE)

    return mix_all

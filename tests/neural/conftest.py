import io
import json

import numpy as np
import polars as pl
import pytest


def png(pixels):
    image = pytest.importorskip("PIL.Image")
    buffer = io.BytesIO()
    image.fromarray(np.asarray(pixels, np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


def wav(wave, rate):
    buffer = io.BytesIO()
    pytest.importorskip("soundfile").write(buffer, wave, rate, format="WAV")
    return buffer.getvalue()


def with_sets(frame):
    return frame.with_columns(
        split=pl.Series(np.where(np.arange(frame.height) % 3, "train", "dev"))
    )


@pytest.fixture(scope="session")
def pictures():
    """Noisy images with a bar across or down."""
    rng, images = np.random.default_rng(0), []
    for row in range(120):
        pixels = rng.integers(80, size=(16, 16))
        pixels[rng.integers(2, 13) + np.arange(2)] = 255
        images.append(png(pixels.T if row % 2 else pixels))
    return with_sets(pl.DataFrame({"image": images, "label": ["across", "down"] * 60}))


@pytest.fixture(scope="session")
def clips():
    """Low and high tones, of several lengths and rates."""
    rng, sounds = np.random.default_rng(0), []
    for row in range(48):
        rate, hertz = rng.choice([8_000, 16_000]), (2_000 if row % 2 else 300) * rng.uniform(1, 1.2)
        times = np.arange(int(rate * rng.uniform(0.3, 1.4))) / rate
        noise = rng.normal(scale=0.01, size=len(times))
        sounds.append(wav(0.5 * np.sin(2 * np.pi * hertz * times) + noise, rate))
    return with_sets(pl.DataFrame({"clip": sounds, "label": ["low", "high"] * 24}))


FILLER = ["the", "food", "was", "very", "and", "we", "it", "there", "so", "place"]


@pytest.fixture(scope="session")
def reviews():
    rng = np.random.default_rng(0)
    texts = [
        " ".join([*rng.choice(FILLER, rng.integers(5, 10)), "good" if row % 2 else "bad"])
        for row in range(120)
    ]
    return with_sets(pl.DataFrame({"text": texts, "label": [0, 1] * 60}))


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """Folders of real architectures with random weights, so that no test downloads."""
    torch, library = pytest.importorskip("torch"), pytest.importorskip("transformers")
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("text", "image", "audio")}
    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", *FILLER]
    heads = {f"{side}_attention_heads": 2 for side in ("encoder", "decoder")}
    layers = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 8}
    ids = dict.fromkeys(
        ["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0
    )
    configs = {
        "text": library.BertConfig(vocab_size=len(words), intermediate_size=32, **size),
        "image": library.Dinov2Config(image_size=16, patch_size=4, initializer_range=0.2, **size),
        "audio": library.WhisperConfig(vocab_size=8, d_model=16, **heads, **layers, **ids),
    }
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        for kind, config in configs.items():
            library.AutoModel.from_config(config).save_pretrained(folders[kind])
    vocabulary = {word: code for code, word in enumerate(words)}
    library.BertTokenizer(vocab=vocabulary).save_pretrained(folders["text"])
    library.WhisperFeatureExtractor().save_pretrained(folders["audio"])
    (folders["image"] / "preprocessor_config.json").write_text(json.dumps({"size": 16}))
    return {kind: str(folder) for kind, folder in folders.items()}


@pytest.fixture
def media(request, pictures, clips, reviews):
    """The kind that a test is parametrized with, and a table of it."""
    return request.param, {"image": pictures, "audio": clips, "text": reviews}[request.param]

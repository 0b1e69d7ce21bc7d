"""A pretrained model as a PyTorch module from prepared samples to embeddings."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import torch
import transformers
from torch import nn

from errorladder._core.errors import InputError, first_line
from errorladder._core.table import Array
from errorladder._models.device import best_device, reduced_precision
from errorladder._models.encoders.pretrained import (
    Pretrained,
    image_settings,
    model_folder,
    settings,
)

MOST_TOKENS = 256
_SAFE = {"local_files_only": True, "trust_remote_code": False}
_running = threading.Lock()  # Tokenizers are not safe across threads, and one batch fills a device.


class Backbone(nn.Module):
    """Takes a list of prepared samples. Subclasses run a stretch of alike ones."""

    def __init__(self, encoder: Pretrained, part: str) -> None:
        super().__init__()
        self.folder = model_folder(encoder.name)
        model, report = transformers.AutoModel.from_pretrained(
            self.folder,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            **_SAFE,
        )
        unused = ("pooler", "masked_spec_embed", "mask_token")
        if lacking := [k for k in report["missing_keys"] if not any(u in k for u in unused)]:
            raise ValueError(f"its weights lack {min(lacking)}")
        if model.config.is_encoder_decoder:
            model = model.get_encoder()
        self.model = getattr(model, part, model)

    def forward(self, prepared: Sequence[Any]) -> torch.Tensor:
        device = next(self.parameters()).device
        most = 256 if device.type == "cuda" else 16
        order = sorted(range(len(prepared)), key=lambda row: len(prepared[row]))
        parts = []
        with reduced_precision(device.type):
            for _, group in groupby((prepared[row] for row in order), self.length_class):
                alike = list(group)
                parts += [self.run(alike[i : i + most], device) for i in range(0, len(alike), most)]
        return torch.cat(parts).float()[np.argsort(order)]

    def length_class(self, sample: Any) -> int:
        """Samples may share a batch when this is equal."""
        return len(sample)

    def run(self, alike: list[Any], device: torch.device) -> torch.Tensor:
        raise NotImplementedError


class TextBackbone(Backbone):
    """The mean of the tokens, or the first where the model's makers pooled that way."""

    def __init__(self, encoder: Pretrained) -> None:
        super().__init__(encoder, "text_model")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.folder, **_SAFE)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.first = settings(self.folder, "1_Pooling/config.json").get("pooling_mode_cls_token")
        positions = getattr(self.model.config, "max_position_embeddings", MOST_TOKENS)
        self.most = min(MOST_TOKENS, self.tokenizer.model_max_length, positions)

    def length_class(self, sample: Any) -> int:
        return 0  # Padding is masked, and the texts come sorted by length.

    def run(self, alike: list[Any], device: torch.device) -> torch.Tensor:
        texts = [text[: 20 * self.most] or " " for text in alike]
        batch = self.tokenizer(
            texts, padding=True, truncation=True, max_length=self.most, return_tensors="pt"
        ).to(device)
        tokens = self.model(**batch).last_hidden_state.float()
        mask = batch["attention_mask"].unsqueeze(-1)
        return tokens[:, 0] if self.first else (tokens * mask).sum(1) / mask.sum(1).clamp(min=1)


class ImageBackbone(Backbone):
    """The mean of a convolutional map, or a transformer's first token beside its mean one."""

    def __init__(self, encoder: Pretrained) -> None:
        super().__init__(encoder, "vision_model")
        reader = image_settings(self.folder)
        for name in ("image_mean", "image_std"):
            self.register_buffer(name, 255 * torch.tensor(reader.get(name, 0.5)).view(-1, 1, 1))

    def run(self, alike: list[Any], device: torch.device) -> torch.Tensor:
        pixels = torch.from_numpy(np.stack(alike)).to(device).permute(0, 3, 1, 2)
        scaled = (pixels - self.image_mean) / self.image_std
        hidden = self.model(pixel_values=scaled).last_hidden_state.float()
        if hidden.ndim == 4:
            return hidden.mean((2, 3))
        return torch.cat([hidden[:, 0], hidden.mean(1)], dim=1)


class AudioBackbone(Backbone):
    """The mean frame of the clip."""

    def __init__(self, encoder: Pretrained) -> None:
        super().__init__(encoder, "audio_model")
        self.reader = transformers.AutoFeatureExtractor.from_pretrained(self.folder, **_SAFE)

    def run(self, alike: list[Any], device: torch.device) -> torch.Tensor:
        whisper = self.model.config.model_type == "whisper"
        length = {"max_length": len(alike[0])} if whisper else {}
        with torch.autocast("cpu", enabled=False):  # Spectra need all their digits.
            batch = self.reader(
                alike, sampling_rate=self.reader.sampling_rate, return_tensors="pt", **length
            ).to(device)
        if whisper:
            return self._whisper(batch["input_features"]).float().mean(1)
        return self.model(**batch).last_hidden_state.float().mean(1)

    def _whisper(self, spectra: torch.Tensor) -> torch.Tensor:
        """Whisper's encoder on the clip's own length; its `forward` insists on 30 seconds."""
        model, gelu = self.model, nn.functional.gelu
        frames = gelu(model.conv2(gelu(model.conv1(spectra)))).transpose(1, 2)
        frames = frames + model.embed_positions.weight[: frames.shape[1]]
        for layer in model.layers:
            frames = layer(frames, None)
            frames = frames[0] if isinstance(frames, tuple) else frames
        return model.layer_norm(frames)


def load_backbone(encoder: Pretrained) -> Backbone:
    """A fresh copy of the model, on the processor and in eval mode."""
    kinds = {"text": TextBackbone, "image": ImageBackbone, "audio": AudioBackbone}
    try:
        with _quiet():
            return kinds[encoder.kind](encoder).eval()
    except Exception as error:  # Each architecture and file format fails in its own way.
        raise InputError(
            f"{encoder.name} cannot be loaded as an encoder of {encoder.kind}: "
            f"{first_line(error)}. Name a model that transformers supports with no code of its "
            "own, or pass a function."
        ) from error


def embed_batch(encoder: Pretrained, prepared: Sequence[Any]) -> Array:
    """The embeddings of one batch, from this process's copy of the model."""
    with _running:
        backbone = _loaded(encoder)
        with torch.inference_mode():
            return backbone(prepared).cpu().numpy()


@lru_cache(maxsize=2)
def _loaded(encoder: Pretrained) -> Backbone:
    return load_backbone(encoder).to(best_device())


@contextmanager
def _quiet() -> Iterator[None]:
    """Loading would otherwise print a bar, and a table of the head's unused weights."""
    logging = transformers.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()

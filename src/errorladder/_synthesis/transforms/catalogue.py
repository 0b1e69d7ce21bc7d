"""The transforms by name, each with the strengths that a search may try."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from errorladder._core.errors import InputError
from errorladder._synthesis.transforms import audio, columns, image, text
from errorladder._synthesis.transforms.noise import NoiseBank

BACKGROUND = "background_noise"


@dataclass(frozen=True, slots=True)
class Transform:
    """A change to inputs of some kinds: `function(sample, strength, rng)`.

    `grid` lists strengths in order, and the one at `neutral` changes next to nothing. A transform
    with no grid has no strength. `limits` bounds the strengths that a user may ask for.
    """

    name: str
    kinds: tuple[str, ...]
    function: Callable[..., Any] | NoiseBank | None
    unit: str = ""
    grid: tuple[float, ...] = ()
    neutral: int = 0
    limits: tuple[float, float] = (0.0, 1.0)

    @property
    def takes_column(self) -> bool:
        """Whether it changes a whole column at once, as the built-in ones for tables do."""
        return "number" in self.kinds and not isinstance(self.function, _UserFunction)

    def strength_at(self, place: float) -> float:
        """The strength at a place on the grid, which may lie between two of its entries."""
        if not self.grid:
            return 1.0
        return float(f"{np.interp(place, range(len(self.grid)), self.grid):.3g}")


@dataclass(frozen=True, slots=True)
class _UserFunction:
    """Calls a user's function with whichever of `strength` and `rng` it names."""

    function: Callable[..., Any]
    takes: frozenset[str]

    def __call__(self, sample: Any, strength: float, rng: np.random.Generator) -> Any:
        if isinstance(sample, audio.Clip):
            made = self._call(sample.samples.copy(), strength=strength, rng=rng, rate=sample.rate)
            self._expect(_is_clip(made), made, "a 1-D array of floats")
            return audio.Clip(made.astype(np.float32), sample.rate)
        is_image = isinstance(sample, np.ndarray)
        made = self._call(sample.copy() if is_image else sample, strength=strength, rng=rng)
        self._expect(not is_image or _is_image(made), made, "a grey or RGB array of uint8")
        return made

    def _call(self, sample: Any, **offered: Any) -> Any:
        try:
            return self.function(sample, **{key: offered[key] for key in self.takes & {*offered}})
        except Exception as error:  # It runs the user's code.
            raise InputError(
                f"The transform {_name(self.function)} failed ({type(error).__name__}: {error}). "
                "It gets one sample, and `rng`, `rate` or `strength` if it names them."
            ) from error

    def _expect(self, is_right: bool, made: Any, wanted: str) -> None:
        if not is_right:
            got = (
                f"{made.dtype} {made.shape}"
                if isinstance(made, np.ndarray)
                else type(made).__name__
            )
            raise InputError(
                f"The transform {_name(self.function)} returned {got}. Return {wanted}."
            )


def _is_clip(made: Any) -> bool:
    return (
        isinstance(made, np.ndarray) and made.dtype.kind == "f" and made.shape == (made.size or 1,)
    )


def _is_image(made: Any) -> bool:
    is_bytes = isinstance(made, np.ndarray) and made.dtype == np.uint8 and made.size > 0
    return is_bytes and made.ndim > 1 and made.shape[2:] in ((), (3,))


def from_callable(function: Callable[..., Any], kind: str) -> Transform:
    """A user's function as a transform. If it takes `strength`, that is searched from 0 to 1."""
    try:
        takes = frozenset(inspect.signature(function).parameters)
    except ValueError:  # Some built-in functions have no signature.
        takes = frozenset()
    grid = tuple(np.linspace(0, 1, 9).tolist()) if "strength" in takes else ()
    return Transform(_name(function), (kind,), _UserFunction(function, takes), "", grid, 0, _ANY)


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _named(kinds: str, function: Callable[..., Any], *details: Any) -> Transform:
    return Transform(function.__name__, tuple(kinds.split()), function, *details)


_ANY, _POSITIVE = (-np.inf, np.inf), (1e-9, np.inf)
_SIDE, _SNR = "of the side", "dB signal to noise"
_RATIOS, _DECIBELS = (50, 35, 25, 20, 15, 10, 5, 0, -5, -10), (-200, 200)
_FACTORS = (0.2, 0.35, 0.5, 0.65, 0.8, 1, 1.25, 1.5, 2, 3)
_ZOOMS = (0.4, 0.55, 0.7, 0.85, 1, 1.15, 1.3, 1.5, 1.75, 2.1, 2.6)
_GRAINS = (0, 0.015, 0.03, 0.06, 0.1, 0.17, 0.27, 0.4)
_CUTS = (16_000, 7_000, 4_500, 3_400, 2_500, 1_800, 1_200, 800)
_TYPOS = (0, 0.01, 0.025, 0.05, 0.08, 0.12, 0.18, 0.27)

# In the order that they are applied, which is the order that the world applies them in.
TRANSFORMS = {
    transform.name: transform
    for transform in (
        _named("image", image.zoom, "times", _ZOOMS, 4, (0.01, 100)),
        _named("image", image.shift, _SIDE, (0, 0.04, 0.08, 0.14, 0.22, 0.33)),
        _named("image", image.motion_blur, _SIDE, (0, 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 0.45)),
        _named("image", image.defocus, _SIDE, (0, 0.004, 0.008, 0.015, 0.025, 0.04, 0.06, 0.1)),
        _named("image", image.brightness, "times", _FACTORS, 5, (0, 255)),
        _named("image", image.contrast, "times", _FACTORS, 5, (0, 255)),
        _named("image", image.low_resolution, "of the size", (1, 0.7, 0.5, 0.35, 0.25, 0.16, 0.1)),
        _named("image", image.pixel_noise, "of white", _GRAINS),
        _named("image", image.sharpen, "times the detail", (0, 0.3, 0.6, 1, 1.6, 2.5), 0, (0, 50)),
        _named("image", image.jpeg, "quality", (100, 70, 45, 25, 14, 8, 4), 0, (1, 100)),
        _named("audio", audio.reverberation, "s", (0, 0.1, 0.2, 0.35, 0.6, 1, 1.6), 0, (0, 30)),
        Transform(BACKGROUND, ("audio",), None, _SNR, _RATIOS, 0, _DECIBELS),
        _named("audio", audio.hiss, _SNR, _RATIOS, 0, _DECIBELS),
        _named("audio", audio.high_pass, "Hz", (0, 80, 160, 300, 500, 800, 1200), 0, (0, np.inf)),
        _named("audio", audio.low_pass, "Hz", _CUTS, 0, (1, np.inf)),
        _named("audio", audio.gain, "dB", (-36, -26, -18, -11, -5, 0, 5, 11, 18, 26), 5, _DECIBELS),
        _named("text", text.typos, "of the letters", _TYPOS),
        _named("text", text.no_punctuation),
        _named("text", text.lower_case),
        _named("text", text.upper_case),
        _named("number", columns.number_noise, "standard deviation", (0,), 0, (0, np.inf)),
        _named("number", columns.rounding, "between values", (0,), 0, _POSITIVE),
        _named("number category date", columns.missing),
    )
}  # fmt: skip

"""Choosing one column's transforms and their strengths, so that train looks like dev."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from errorladder._core.parallel import map_in_order
from errorladder._synthesis.judge import Describer, Description, Judge
from errorladder._synthesis.recipe import Ingredient, Recipe, in_order, row_seeds, transformed

_MOST_INGREDIENTS = 4
_CHANCES = (0.15, 0.3, 0.5, 0.75, 1.0)
_CHUNK = 32
_CLEAR = 4.0  # Train and dev differ when they lie this many spreads of chance apart.
_LEAST_GAIN = 0.02  # An ingredient must remove this share of the first distance.


@dataclass(frozen=True, slots=True)
class _Setting:
    """An ingredient by its places on its transform's grid and in `_CHANCES`."""

    base: Ingredient
    start: float
    end: float
    often: int = _CHANCES.index(0.5)

    def ingredient(self) -> Ingredient:
        low, high = sorted(map(self.base.transform.strength_at, (self.start, self.end)))
        return replace(self.base, low=low, high=high, chance=_CHANCES[self.often])

    def moves(self) -> Iterator[Callable[["_Setting"], "_Setting"]]:
        """The small changes to try. Each is repeated for as long as it helps."""
        steps = [(0.0, 0.0, 1), (0.0, 0.0, -1)]
        if self.base.transform.grid:
            steps += [(a * s, b * s, 0) for a, b in ((1, 1), (1, 0), (0, 1)) for s in (0.5, -0.5)]
        for start, end, often in steps:
            yield lambda it, a=start, b=end, c=often: _Setting(
                it.base, it.start + a, it.end + b, it.often + c
            )  # type: ignore[misc]

    @property
    def is_valid(self) -> bool:
        """Whether it lies on the grid and keeps some range, which is what makes a model robust."""
        last = len(self.base.transform.grid) - 1
        on_grid = last < 0 or 0 <= self.start <= self.end - 1 <= last - 1
        return on_grid and 0 <= self.often < len(_CHANCES)


class Search:
    """A greedy search over a sample of train. Every candidate sees the same random draws."""

    def __init__(
        self, train: Sequence[Any], dev: Sequence[Any], describe: Describer, seed: int
    ) -> None:
        self._samples, self._describe = train, describe
        self._seeds: list[int] = row_seeds(seed, 0, np.arange(len(train))).tolist()
        self._known: dict[tuple[Any, ...], Description] = {}
        self.judge = Judge(self.described(()), [*map_in_order(describe, dev)])
        self._chance = self.judge.chance(np.random.default_rng(seed))

    def described(self, recipe: Recipe) -> list[Description]:
        """The sample under a recipe. A row that comes out as it did before is not worked again."""
        recipe = in_order(recipe)
        keys = [(row, *_doses(recipe, seed)) for row, seed in enumerate(self._seeds)]
        new = [key for key in keys if key not in self._known]

        def work(chunk: list[tuple[Any, ...]]) -> list[Description]:
            made = (transformed(self._samples[row], recipe, self._seeds[row]) for row, *_ in chunk)
            return [self._describe(sample) for sample, _, _ in made]

        chunks = [new[start : start + _CHUNK] for start in range(0, len(new), _CHUNK)]
        for chunk, found in zip(chunks, map_in_order(work, chunks), strict=True):
            self._known.update(zip(chunk, found, strict=True))
        return [self._known[key] for key in keys]

    def run(self, fixed: Recipe, candidates: Recipe, has_time: Callable[[], bool]) -> Recipe:
        """Add to `fixed` whichever candidate brings train closest, for as long as one does."""

        def distance(settings: Sequence[_Setting]) -> float:
            recipe = [*fixed, *(setting.ingredient() for setting in settings)]
            return self.judge.distance(self.described(recipe)) if has_time() else math.inf

        chosen: list[_Setting] = []
        left, now = list(candidates), distance([])
        enough = max(_LEAST_GAIN * now, self._chance)
        while left and len(chosen) < _MOST_INGREDIENTS and now > _CLEAR * self._chance:
            walks = [self._walk(each, chosen, now, distance) for each in left]
            walks = sorted(
                (walk for walk in walks if walk[0] < now - enough / 2), key=lambda walk: walk[0]
            )
            tuned = [_tuned([*chosen, setting], [-1], distance) for _, setting in walks[:2]]
            best, settings = min(tuned, key=lambda pair: pair[0], default=(now, chosen))
            if best > now - enough:
                break
            now, chosen = min(
                (best, settings),
                _tuned(settings, range(len(chosen)), distance),
                key=lambda pair: pair[0],
            )
            left = [each for each in left if each is not chosen[-1].base]
        for setting in chosen[:-1]:  # An early choice may have stood in for a later one.
            others = [each for each in chosen if each is not setting]
            if distance(others) < now + enough / 2:
                chosen = others
        return in_order([*fixed, *(setting.ingredient() for setting in chosen)])

    def _walk(
        self, base: Ingredient, chosen: list[_Setting], now: float, distance: "_Distance"
    ) -> tuple[float, _Setting]:
        """Turn one transform up from neutral, each way, until that clearly stops helping."""
        grid, neutral = base.transform.grid, base.transform.neutral
        stronger = [_Setting(base, at, at + 1) for at in range(neutral, max(1, len(grid) - 1))]
        weaker = [_Setting(base, at - 1, at) for at in range(neutral, 0, -1)]
        best = (math.inf, stronger[0])
        for way in (stronger, weaker):
            lowest = now
            for setting in way:
                found = distance([*chosen, setting])
                best = min(best, (found, setting), key=lambda pair: pair[0])
                if found > lowest + self._chance / 2:
                    break
                lowest = min(lowest, found)
        return best


_Distance = Callable[[Sequence[_Setting]], float]


def _tuned(
    settings: list[_Setting], which: Sequence[int], distance: _Distance
) -> tuple[float, list[_Setting]]:
    """Move some of the settings, one small step at a time, while the distance falls."""
    settings, best = list(settings), distance(settings)
    for index in which:
        for move in settings[index].moves():
            while (moved := move(settings[index])).is_valid:
                trial = list(settings)
                trial[index] = moved
                if not (found := distance(trial)) < best:
                    break
                settings, best = trial, found
    return best, settings


def _doses(recipe: Recipe, seed: int) -> Iterator[tuple[int, float]]:
    for each in recipe:
        touches, strength = each.draw(seed)
        if touches:
            yield each.stream, strength

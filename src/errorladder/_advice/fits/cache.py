"""Predictions of earlier fits, kept by content so that an interrupted run resumes."""

import contextlib
import zipfile
from dataclasses import fields

import numpy as np

from errorladder._advice.fits.fingerprint import Fingerprint, table_digest
from errorladder._advice.fits.trials import Run, Trial
from errorladder._core.atomic import atomic_path
from errorladder._core.cache import cache_folder, trim_cache
from errorladder._core.errors import InputError
from errorladder._core.table import Outputs, Table

MOST_BYTES = 2 << 30  # Past this, the oldest entries go.
_PARTS = [part.name for part in fields(Outputs)]


class FitCache:
    """The fits on one table. Whatever cannot be keyed, read or written is simply not cached."""

    def __init__(self, table: Table, seed: int, *, enabled: bool = True) -> None:
        self._folder = cache_folder("fits")
        self._context: list[object] | None = None
        if enabled:
            with contextlib.suppress(Exception):
                self._context = [table_digest(table), seed]

    def key(self, trial: Trial, purpose: str = "") -> str | None:
        """The trial's key, or None if its model holds something that has no fingerprint."""
        found = self._fingerprint(trial, purpose)
        return None if found is None else str(found)

    def is_sealed(self, trial: Trial) -> bool:
        """Whether the key tells all about the model. The user's code may read files or the like."""
        found = self._fingerprint(trial, "")
        return found is not None and not found.has_user_code

    def depend_on(self, outputs: Outputs) -> None:
        """Key all later trials on what the user's model has just predicted as well."""
        if self._context is not None:
            parts = (getattr(outputs, name) for name in _PARTS)
            known = [
                p.tolist() if p.dtype == object else p.tobytes() for p in parts if p is not None
            ]
            self._context.append(str(Fingerprint(known)))

    def get(self, key: str | None) -> Run | None:
        """The run kept under this key."""
        if key is None:
            return None
        try:
            with (self._folder / f"{key}.npz").open("rb") as file, np.load(file) as kept:
                parts = {name: kept[name] for name in _PARTS if name in kept}
                seconds = kept["seconds"].tolist()
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None
        parts = {
            n: part.astype(object) if part.dtype.kind == "U" else part for n, part in parts.items()
        }
        return Run(Outputs(**parts), *seconds)

    def put(self, key: str | None, run: Run) -> None:
        """Keep the run, if there is room."""
        parts = {n: part for n in _PARTS if (part := getattr(run.outputs, n)) is not None}
        texts = [name for name, part in parts.items() if part.dtype == object]
        if key is None or any(None in parts[name] for name in texts):
            return
        parts |= {name: parts[name].astype(str) for name in texts}
        with contextlib.suppress(InputError), atomic_path(self._folder / f"{key}.npz") as scratch:
            np.savez(scratch, seconds=[run.fit_seconds, run.predict_seconds], **parts)

    def trim(self) -> None:
        """Delete the oldest entries past MOST_BYTES."""
        if self._context is not None:
            trim_cache("fits", MOST_BYTES)

    def _fingerprint(self, trial: Trial, purpose: str) -> Fingerprint | None:
        if self._context is None:
            return None
        rows = np.packbits(trial.rows).tobytes()
        try:
            return Fingerprint(
                self._context,
                purpose,
                trial.learner,
                rows,
                trial.boost,
                trial.probed,
                trial.repeats,
            )
        except Exception:  # Such as a lock or an open file in the model.
            return None

"""The file that holds reviews: rows, the samples drawn, and a log of every action.

Actions are only ever added or marked undone, each batch in one transaction, so a kill loses nothing
that was acknowledged and several tabs or processes can work at once.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from errorladder._core.errors import InputError

FILE_NAME = "reviews.sqlite"
FORMAT_VERSION = 1
_SCHEMA = (
    "CREATE TABLE rows (id INTEGER PRIMARY KEY, identity TEXT NOT NULL UNIQUE)",
    "CREATE TABLE samples (id INTEGER PRIMARY KEY, mode TEXT, set_name TEXT, pool TEXT,"
    " sizes TEXT)",
    "CREATE TABLE items (sample INTEGER, place INTEGER, row INTEGER, stratum INTEGER,"
    " PRIMARY KEY (sample, place))",
    "CREATE TABLE actions (id INTEGER PRIMARY KEY, batch INTEGER, sample INTEGER, rater TEXT,"
    " row INTEGER, kind TEXT, name TEXT, value TEXT, undone INTEGER NOT NULL DEFAULT 0,"
    " at TEXT DEFAULT CURRENT_TIMESTAMP)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

Mode = Literal["tags", "labels", "blind"]
Kind = Literal["seen", "tag", "comment", "label", "answer"]


class Action(NamedTuple):
    """Something said of a row. A tag with no row is only being named."""

    row: int | None
    kind: Kind
    name: str = ""
    value: str = ""
    sample: int = 0
    rater: str = ""


@dataclass(frozen=True, slots=True)
class StoredSample:
    """Row ids in the order drawn. `pool` describes what they were drawn from."""

    id: int
    pool: str
    sizes: list[int]
    rows: list[int]
    strata: list[int]


class Store:
    """One project's reviews. The file is made by the first write."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME

    def identities(self) -> dict[int, str]:
        """Every row that was ever sampled, by its id."""
        with self._open() as file:
            return dict(file.execute("SELECT id, identity FROM rows"))

    def samples(self, mode: Mode, on: str) -> list[StoredSample]:
        """The samples drawn for this mode and set, newest first."""
        query = "SELECT id, pool, sizes FROM samples WHERE mode = ? AND set_name = ? ORDER BY -id"
        items = "SELECT row, stratum FROM items WHERE sample = ? ORDER BY place"
        with self._open() as file:
            return [
                StoredSample(sample, pool, json.loads(sizes), list(rows), list(strata))
                for sample, pool, sizes in file.execute(query, (mode, on)).fetchall()
                for rows, strata in [zip(*file.execute(items, (sample,)), strict=True)]
            ]

    def add_items(
        self,
        sample: int | tuple[Mode, str, str, Sequence[int]],
        items: Sequence[tuple[int | str, int]],
    ) -> None:
        """Add (row id or new identity, stratum) pairs to a sample, or to a new one so described."""
        with self._open(write=True) as file:
            if not isinstance(sample, int):
                values = (*sample[:3], json.dumps(sample[3]))
                added = "INSERT INTO samples VALUES (NULL, ?, ?, ?, ?) RETURNING id"
                sample = int(file.execute(added, values).fetchone()[0])
            for row, stratum in items:
                if isinstance(row, str):
                    file.execute("INSERT OR IGNORE INTO rows VALUES (NULL, ?)", (row,))
                    (row,) = file.execute(
                        "SELECT id FROM rows WHERE identity = ?", (row,)
                    ).fetchone()
                file.execute(
                    "INSERT INTO items SELECT ?1, count(*), ?2, ?3 FROM items WHERE sample = ?1"
                    " HAVING NOT total(row = ?2)",
                    (sample, row, stratum),
                )

    def actions(self) -> list[Action]:
        """What stands, oldest first."""
        columns = ", ".join(Action._fields)
        with self._open() as file:
            found = file.execute(f"SELECT {columns} FROM actions WHERE NOT undone ORDER BY id")
            return [Action(*action) for action in found]

    def record(self, actions: Sequence[Action]) -> None:
        """Save actions as one batch, which one undo takes back."""
        insert = f"INSERT INTO actions (batch, {', '.join(Action._fields)}) VALUES (?{', ?' * 6})"
        with self._open(write=True) as file:
            (batch,) = file.execute("SELECT coalesce(max(id), 0) + 1 FROM actions").fetchone()
            file.executemany(insert, [(batch, *action) for action in actions])

    def undo(self, sample: int, rater: str) -> list[int]:
        """Take back this rater's latest batch on the sample, and return the rows it touched."""
        with self._open(write=True) as file:
            undone = file.execute(
                "UPDATE actions SET undone = 1 WHERE batch = (SELECT max(batch) FROM actions"
                " WHERE sample = ? AND rater = ? AND NOT undone) RETURNING row",
                (sample, rater),
            )
            return [row for (row,) in undone.fetchall() if row is not None]

    @contextmanager
    def _open(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. Reading a file that is not there finds nothing, and leaves nothing."""
        is_there = self.path.exists() and self.path.stat().st_size > 0
        place = self.path if write or is_there else ":memory:"
        try:
            with closing(sqlite3.connect(place, timeout=30, isolation_level=None)) as file, file:
                file.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                (version,) = file.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise InputError(
                        f"{self.path} has format {version}, and this release reads up to "
                        f"{FORMAT_VERSION}. Upgrade errorladder."
                    )
                for statement in () if version else _SCHEMA:
                    file.execute(statement)
                yield file
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use the reviews in {self.path}: {error}. "
                "Check that the file is whole and writable and its disk has room, or choose "
                "another project."
            ) from error

"""Where a project keeps its record."""

import os
from pathlib import Path

from errorladder._core.errors import InputError

Project = str | os.PathLike[str] | bool | None

DEFAULT_PROJECT = Path(".errorladder")
DEFAULT_GOAL = Path("errorladder.toml")


def project_folder(project: Project, *, create: bool = False) -> Path:
    """The folder that `project` names. True, or nothing, names the default one."""
    if not isinstance(project, str | os.PathLike | bool | None):
        raise InputError(f"project must be a folder's path or True, got {type(project).__name__}.")
    folder = DEFAULT_PROJECT if isinstance(project, bool) or not project else Path(project)
    try:
        if folder.is_file():
            raise InputError(f"The project {folder} is a file. Name a folder, like .errorladder.")
        if create:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use the project folder {folder}: {error.strerror}. "
            "Choose a place that is writable."
        ) from error
    return folder

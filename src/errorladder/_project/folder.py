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
    if folder.exists() and not folder.is_dir():
        raise InputError(f"The project {folder} is a file. Name a folder, such as .errorladder.")
    if create:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make the project folder {folder}: {error.strerror}. "
                "Choose a place that is writable."
            ) from error
    return folder

"""Reading the record."""

from errorladder._core.arguments import checked
from errorladder._project.folder import Project, project_folder
from errorladder._project.history import History, read_history
from errorladder._project.store import Store


@checked
def history(project: Project = True, *, seed: int = 0) -> History:
    """The runs recorded in a project: the trend on dev, and which gap each change moved.

    The best of many models looks better on dev than it is. `.inflation` says by how much, and
    `.needs_fresh_dev` is True once that passes the tolerance. Nothing is written.
    """
    return read_history(Store(project_folder(project)), seed)

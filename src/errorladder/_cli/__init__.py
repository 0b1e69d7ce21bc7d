"""The command. Each module here registers its commands; each only parses, calls and shows."""

import importlib
import pkgutil

from errorladder._cli.app import app

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def main() -> None:
    """Run the command line."""
    app(prog_name="errorladder")

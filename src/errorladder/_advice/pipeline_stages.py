"""The names under which version 0.1.0 pickled the fitted model of `pipeline`."""

from typing import Any

from errorladder._advice.choices import staged
from errorladder._advice.choices.stages import Stage as Stage


class FittedPipeline(staged.FittedPipeline):
    """Its table lacks the fields that were added since."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        object.__setattr__(state["template"], "cautions", ())
        object.__setattr__(state["template"], "categories", {})
        self.__dict__.update(state)

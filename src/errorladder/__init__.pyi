from ._core.advice import Finding as Finding
from ._core.advice import Step as Step
from ._core.errors import InputError as InputError
from ._core.estimate import Estimate as Estimate
from ._diagnosis.floor import Floor as Floor
from ._metrics import cost_metric as cost_metric

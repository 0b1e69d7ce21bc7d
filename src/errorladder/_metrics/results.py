"""Reading a column of per-example results: which way is better, and on what scale."""

import re
from dataclasses import replace

import numpy as np

from errorladder._core.errors import InputError
from errorladder._core.table import Array
from errorladder._metrics.catalogue import metric_named, score_metric
from errorladder._metrics.formulas.means import Given
from errorladder._metrics.metric import Metric

_BAD = re.compile(
    r"loss(es)?|err(ors?)?|wrong|incorrect|mistakes?|miss(ed)?|fail\w*|costs?|penalty|regret|dist(ance)?"
    r"|latency|wer|cer|mae|r?mse|nll|perplexity|ppl|hallucinat\w+|toxic\w*|unsafe|harm\w*|risk|not"
    r"|refus\w+|invalid|bad|violations?|brier"
)
_GOOD = re.compile(
    r"correct\w*|right|acc(uracy|urate)?|scores?|grades?|ratings?|stars|rewards?|pass(ed|es)?|ok"
    r"|success\w*|solved|resolved|wins?|won|match\w*|em|hits?|quality|helpful\w*|relevan\w+|good"
    r"|faithful\w*|valid|f1|bleu|rouge\w*|chrf|iou|dice|ndcg|mrr|similarity|precision|recall|psnr"
)


def results_metric(asked: Metric | None, column: str, results: Array) -> Metric:
    """Settle `loss`, `score`, `error`, `accuracy` or, for None, `auto` on these results."""
    results = results[np.isfinite(results)]
    low, high = (float(results.min()), float(results.max())) if len(results) else (0.0, 1.0)
    unit = low >= 0 and high <= 1
    if asked is not None and isinstance(asked.formula, Given):
        best, why = asked.formula.best, ""
        if asked.name == "score" and not unit:
            best = high
    else:
        higher, why = _direction(column, told=asked is not None)
        best = (1.0 if unit else high) if higher else None

    if best is None:
        metric = replace(metric_named("loss"), is_rate=unit)
        formula = Given(worst=1.0 if unit else high, unit=unit)
    else:
        metric = score_metric(best)
        formula = Given(best, worst=1.0 if metric.is_rate else best - low, unit=metric.is_rate)
    if asked is not None and not isinstance(asked.formula, Given):
        if not unit:
            raise InputError(
                f"{asked.name} needs results between 0 and 1, and {column!r} runs from {low:g} to "
                f"{high:g}. Use metric='loss' if lower is better, or metric='score' if higher is."
            )
        metric = replace(asked, tasks=metric.tasks, uses_threshold=False)
    side, other = ("Lower", "score") if best is None else ("Higher", "loss")
    reason = f"{side} {column!r} is better" + (f", up to {best:g}" if best is not None else "")
    reason += f", {why}. If not, pass metric={other!r}." if why else "."
    return replace(metric, formula=formula, reason=reason)


def _direction(column: str, *, told: bool) -> tuple[bool, str]:
    """Whether higher is better by the column's name, and the ground for saying so."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())
    bad, good = (any(map(kind.fullmatch, words)) for kind in (_BAD, _GOOD))
    if bad != good:
        return good, "going by its name"
    if not bad and not told:
        return False, "since it was given as a loss"
    raise InputError(
        f"Cannot tell which way {column!r} runs. Pass metric='loss' if lower is better, or "
        "metric='score' if higher is."
    )

"""An LLM system with only a grade for each answer: where does it fail, and did the fix work?"""

import numpy as np
import polars as pl

import errorladder as el

rng = np.random.default_rng(0)
questions = pl.DataFrame(
    {
        "question": range(500),
        "topic": rng.choice(["billing", "shipping", "returns", "account"], 500),
        "language": rng.choice(["en", "de", "es"], 500, p=[0.6, 0.2, 0.2]),
        "tokens": rng.integers(20, 2000, 500),
    }
)


def write_grades(path, wrong_in_german):
    """Three sampled answers to each question, as an evaluation harness would log them."""
    answers = pl.concat([questions] * 3)
    wrong = np.where(answers["language"] == "de", wrong_in_german, 0.08)
    answers.with_columns(correct=rng.random(answers.height) > wrong).write_ndjson(path)


write_grades("old_prompt.jsonl", wrong_in_german=0.45)
write_grades("new_prompt.jsonl", wrong_in_german=0.12)

# Answers to one question are not independent, so they are a group. For speech, give each clip's
# word error as the loss and its length as the weight: loss="wer", weight="words", group="speaker".
roles = {"loss": "correct", "group": "question"}

found = el.diagnose("old_prompt.jsonl", **roles)
print(found)

compared = el.compare(["old_prompt.jsonl", "new_prompt.jsonl"], **roles)
print(compared)

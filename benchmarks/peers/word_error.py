"""Word error of 100,000 pairs. Only ours also normalizes the text and gives an interval."""

from benchmarks.common import DATA

PEER = ["jiwer==4.0.0", "polars", "numpy"]
GOALS = {"word error": 3}
PAIRS = 100_000


def pairs():
    """LibriSpeech's references and DeepSpeech's transcripts, drawn with replacement."""
    import polars as pl

    frame = pl.read_parquet(DATA / "asr_outputs" / "librispeech_test_clean.parquet")
    frame = frame.select(label=pl.col("reference").str.to_lowercase(), prediction="hyp_deepspeech")
    return frame.sample(PAIRS, with_replacement=True, seed=0)


def ours(case):
    import errorladder as el

    frame = pairs()
    return lambda: el.evaluate(frame, metric="wer", task="transcript")


def peer(case):
    import jiwer

    references, transcripts = (column.to_list() for column in pairs())
    return lambda: jiwer.wer(references, transcripts)

"""METEOR 1.5, through the optional pycocoevalcap, which runs it in Java."""

import shutil
from collections.abc import Sequence

from tfcount.errors import TfcountError, first_line


def meteor(candidates: Sequence[Sequence[str]], references: Sequence[Sequence[Sequence[str]]]) -> float:
    """The corpus score of tokenised captions. Raises `TfcountError` if METEOR cannot be run."""
    try:
        from pycocoevalcap.meteor.meteor import Meteor
    except ImportError:
        raise TfcountError('METEOR needs Java and `pip install "tfcount[meteor]"`.') from None
    if not shutil.which("java"):
        raise TfcountError("METEOR needs `java` on the PATH.")
    scorer = Meteor()
    try:
        score, _ = scorer.compute_score(
            {index: [" ".join(tokens) for tokens in group] for index, group in enumerate(references)},
            {index: [" ".join(tokens)] for index, tokens in enumerate(candidates)},
        )
    except (OSError, ValueError) as error:
        raise TfcountError(f"METEOR's Java process failed ({first_line(error)}).") from error
    finally:
        if scorer.lock.locked():  # After a failure, pycocoevalcap would wait for its own lock for ever.
            scorer.lock.release()
    return float(score)

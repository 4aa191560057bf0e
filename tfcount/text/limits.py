"""The limit on a question, which tables are checked against before TensorFlow is imported."""

MAX_QUESTION_LENGTH = 1000
TOO_LONG = f"The question is longer than {MAX_QUESTION_LENGTH} characters."

"""The errors that a user can put right. The command line prints them as one line."""


class TfcountError(Exception):
    """A problem with the user's input or set-up. The message names the cause."""


class UsageError(TfcountError):
    """A verb's arguments do not go together."""


class ImageError(TfcountError, ValueError):
    """An image cannot be read."""


class ImageMemoryError(ImageError):
    """An image may be sound, but there is too little memory to decode it."""

    def __str__(self) -> str:
        return f"{self.args[0]}: there is not enough memory to decode it. Free some, or make the image smaller."


class QuestionError(TfcountError, ValueError):
    """A question does not ask for a count of something."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__

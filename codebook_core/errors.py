"""Errors, warnings and progress: all that the library tells its caller. It never prints."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float], None]  # what is being done, and the share that is finished
_WATCHER: ContextVar[Watcher] = ContextVar("watcher", default=lambda what, share: None)


class InputError(ValueError):
    """Bad input or impossible settings. The message is one line, fit to show as it is.

    Parameters
    ----------
    cause : str
        What is wrong, and if possible how to correct it.
    file : object, optional
        The file that it is about, which the message then starts with.
    """

    def __init__(self, cause: str, file: object = None) -> None:
        super().__init__(cause, file)
        self.cause, self.file = cause, file

    def __str__(self) -> str:
        message = self.cause if self.file is None else f"{self.file}: {self.cause}"
        return " ".join(message.splitlines())


class OptionError(InputError):
    """A wrong argument. Leaving out any one of `dispensable` would correct it."""

    def __init__(self, cause: str, file: object = None, dispensable: tuple[str, ...] = ()) -> None:
        super().__init__(cause, file)
        self.dispensable = dispensable


class InvalidValue(OptionError):
    """A value that `option` can never take, whatever the other options are."""

    def __init__(self, option: str, requirement: str) -> None:
        super().__init__(f"`{option}` must {requirement}")
        self.option = option


@contextmanager
def errors_naming(file: object) -> Iterator[None]:
    """Put a file's name on errors raised by code that does not know it."""
    try:
        yield
    except InputError as error:
        if error.file is None and not isinstance(error, OptionError):
            raise InputError(error.cause, file) from None
        raise


def missing_extra(purpose: str, extra: str) -> InputError:
    return InputError(
        f"{purpose} needs the optional extra '{extra}': "
        f"run pip install '.[{extra}]' in vtcodebook's checkout"
    )


class InputWarning(UserWarning):
    """Something that the user should know of their input, which does not stop the work."""


class FailedInput(InputWarning):
    """One input of several could not be used. The rest go on."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Report the progress of long work, within a `with` block.

    Parameters
    ----------
    watcher : Callable[[str, float], None]
        Is called with what is being done, and the share of it that is finished, from 0 to 1.

    Returns
    -------
    ContextManager[None]
        The block within which it is called.
    """
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def report_progress(what: str, share: float) -> None:
    _WATCHER.get()(what, share)


def inconsistent(cause: str) -> InputError:
    return InputError(f"the file is inconsistent: {cause}")


def listed(names: Sequence[object], most: int = 30) -> str:
    """Join the first `most` names for a message, and say how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more

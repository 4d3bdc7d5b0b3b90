"""The errors that reach a user as one message, without a traceback."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_LOADERS = ("pluggy", "importlib", "metadata")  # folders of the code that calls into a plugin


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and the remedy."""


def located(error: BaseException) -> str:
    """What a plugin raised, in one line, with the last line of its own code that ran."""
    if isinstance(error, InputError):
        return str(error)
    plumbing = ("<frozen", str(Path(__file__).parent))
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(plumbing) and Path(frame.filename).parent.name not in _LOADERS
    ]
    own = [frame for frame in frames if Path(frame.filename).parent == Path(frames[0].filename).parent]
    shown = own and not isinstance(error, SyntaxError)
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if shown else ""
    return f"{type(error).__name__}: {error}{place}"


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.6)
    if nearest:
        return InputError(f"Unknown {kind} '{name}'. Did you mean '{by_folded[nearest[0]]}'?")
    names = list(by_folded.values())
    if not names:
        return InputError(f"Unknown {kind} '{name}': there is none to choose from. Remove it.")
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return InputError(f"Unknown {kind} '{name}'. Choose from: {listed}.")

"""The errors that reach a user as one message, without a traceback."""

import sysconfig
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), str(Path(__file__).parent))


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and the remedy."""


def stack(error: BaseException) -> traceback.StackSummary:
    """Where it was raised. A function sent to a worker by value keeps its file only in its globals."""
    places = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        file = frame.f_globals.get("__file__") or file if file == "<dynamic-code>" else file
        places.append(traceback.FrameSummary(file, line, frame.f_code.co_name))
    return traceback.StackSummary.from_list(places)


def located(error: BaseException) -> str:
    """What a plugin raised, with the deepest line outside the libraries, which is most likely its own."""
    if isinstance(error, InputError):
        return str(error)
    frames = [frame for frame in stack(error) if not frame.filename.startswith("<")]
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)] or frames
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

"""The errors that reach a user as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the cause and the remedy."""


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

"""The checks of `harness plugin check`, for a plugin's own tests."""

from pathlib import Path

from forecast_harness.authoring.check import TIMEOUT, check, checked_entries
from forecast_harness.authoring.findings import Finding
from forecast_harness.registry.catalogue import Entry, Plugin, Registered
from forecast_harness.registry.discovery import load_registry

__all__ = ["Finding", "check_plugin"]


def check_plugin(
    what: str | Path | Registered, data_dir: Path | None = None, timeout: float = TIMEOUT
) -> list[Finding]:
    """Check a distribution, a registered name, a file, or one dataset, model or metric.

    Raises `AssertionError` with each failure and how to mend it, or if nothing could be checked at all.
    """
    __tracebackhide__ = True  # pytest shows the caller's line
    if isinstance(what, str | Path):
        findings = check(str(what), load_registry(), data_dir, timeout)
    else:
        [findings] = checked_entries([Entry(what, Plugin(what.name, ""))], data_dir, timeout)
    failed = [finding for finding in findings if finding.state == "failed"]
    if failed or not any(finding.state == "passed" for finding in findings):
        raise AssertionError("\n".join(map(str, failed or findings[:1])))
    return findings

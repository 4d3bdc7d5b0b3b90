"""The HTML report: a pure function of an outcome."""

"""Help for those who write plugins: a package to start from, and the contracts as executable checks."""

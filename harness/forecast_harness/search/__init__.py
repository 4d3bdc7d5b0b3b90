"""Proposing trials, and keeping the workers busy with them."""

"""The records that pass between the harness and its plugins. They import numpy and nothing heavier."""

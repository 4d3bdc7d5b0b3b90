"""The built-in datasets, models and metrics, and the helpers that make more of them."""

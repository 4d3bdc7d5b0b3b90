"""What the scores mean: intervals, ties, blends, quantiles and summaries, as pure functions."""

"""From a file, a DataFrame or a dataset to a panel."""

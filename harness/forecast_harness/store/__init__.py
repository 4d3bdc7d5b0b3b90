"""MLflow, the one store. Only the driver process writes to it."""

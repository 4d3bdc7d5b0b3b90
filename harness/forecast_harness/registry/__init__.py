"""Finding plugins, and knowing whose code each dataset, model and metric is."""

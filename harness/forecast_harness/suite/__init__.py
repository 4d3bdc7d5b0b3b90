"""Suite files: their keys, and the tasks and studies that they stand for."""

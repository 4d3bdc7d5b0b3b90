"""Neural networks: architectures, the shared trainer, and the Keras and PyTorch back ends."""

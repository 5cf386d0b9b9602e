"""The networks, and the mathematics of their targets, losses and decoding."""

"""Find the hidden-layer sizes of a small neural network, and score it honestly."""

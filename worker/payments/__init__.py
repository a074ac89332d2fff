"""Which claims are due, and the batches in which they go out."""

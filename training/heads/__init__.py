"""Fitting heads to embeddings, which takes seconds and leaves the backbones as they are."""

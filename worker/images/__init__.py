"""From stored bytes to pixels, and what can be told about a photo without a model."""

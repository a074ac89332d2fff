"""The helper processes that decode photos before inference and commit decisions after it."""

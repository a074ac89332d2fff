"""The periodic jobs: what each does, how often, and the record of its runs."""

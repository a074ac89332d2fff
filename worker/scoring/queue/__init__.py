"""The ledger as a work queue: which photos wait, and which worker holds them."""

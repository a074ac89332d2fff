"""From a photo's bytes to its outcome: bundles, networks, runtimes, gates and the cascade."""

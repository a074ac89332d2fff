"""The policy, the bundle and the tau that apply now."""

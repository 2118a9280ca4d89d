"""Lanes' pass rates, durations and changes, and the shard planner."""

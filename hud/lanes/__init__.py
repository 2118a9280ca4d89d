"""Each lane's pass rate, duration and changes, and the shard planner."""

"""GPU utilization, and where GPU time went."""

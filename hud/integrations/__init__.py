"""Sources of results other than GitHub Actions."""

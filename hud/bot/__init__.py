"""What is written to GitHub: comments, checks, re-runs and flaky tests' issues."""

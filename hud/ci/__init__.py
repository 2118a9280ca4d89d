"""Runs, jobs, lanes, commits, failures and test results, as they are stored."""

"""Judges stored history as it was known at the time, and scores that by what happened later."""

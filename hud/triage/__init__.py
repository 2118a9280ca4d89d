"""Verdicts, test states, incidents and waivers."""

"""The GitHub client as workers use it: its budget, its cache and the App's installations."""

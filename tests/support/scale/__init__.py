"""A large simulated history, written straight into the database, and a URL for every route on it."""

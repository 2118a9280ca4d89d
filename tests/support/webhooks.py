"""The secret with which the `deliver` fixture signs webhooks."""

SECRET = "simulated webhook secret"

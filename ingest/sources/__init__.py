"""Clients of external services: GitHub, Jenkins, S3, SMTP and Slack."""

"""Keeps repositories current by polling and webhooks, and downloads logs and artifacts."""

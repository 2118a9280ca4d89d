"""Weekly reports and alerts."""

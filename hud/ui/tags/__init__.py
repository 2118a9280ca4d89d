"""Template tags and filters. Every template has them."""

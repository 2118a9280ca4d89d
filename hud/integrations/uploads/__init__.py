"""Takes results that any CI or machine uploads."""

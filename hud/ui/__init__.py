"""What pages and API routes share: base views, tables, CSV files, charts and template tags."""

"""Pages that join features: home, grid, job, pull request, search and status."""

"""Release branches and backports."""

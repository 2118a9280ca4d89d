"""Finding a regression's culprit by running its lane on chosen commits."""

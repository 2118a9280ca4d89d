"""What passes on one GPU family and is skipped, missing or failing on another."""

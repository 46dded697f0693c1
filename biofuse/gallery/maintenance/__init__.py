"""Work on a whole gallery: checks, copies and key rotation."""

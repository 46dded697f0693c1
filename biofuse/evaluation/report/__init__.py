"""What an evaluation found, and its files."""

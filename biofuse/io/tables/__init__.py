"""Text files and spreadsheets."""

"""The ways to score that an evaluation compares."""

"""Which captures are compared with which, and how their features are extracted."""

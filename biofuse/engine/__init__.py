"""What a `Verifier` does: enrolment, an attempt's path, and the one decision."""

"""The conformance kit: checks that a modality plugin keeps the contract. See docs/plugins.md."""

from biofuse.testing.conformance import ConformanceError, check_modality, parametrize_with_checks

__all__ = ["ConformanceError", "check_modality", "parametrize_with_checks"]

"""Recognise people by their ECG, alone or fused with fingerprint, voice or heart sound."""

import os

import lazy_loader

# onnxruntime starts its telemetry as it is imported, unless it finds this. It is set here, because a plugin
# or the user's own code may import onnxruntime before biofuse needs it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The public names are listed in __init__.pyi and load on first use, so `biofuse --help` starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

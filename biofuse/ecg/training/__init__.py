"""Trains the ECG encoders, for `biofuse train` and for the shipped model. Only this package needs PyTorch."""

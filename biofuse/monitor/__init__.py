"""Continuous verification of one person from a stream of ECG."""

from biofuse.monitor.status import Change, MonitorStatus, State
from biofuse.monitor.stream import Monitor

__all__ = ["Change", "Monitor", "MonitorStatus", "State"]

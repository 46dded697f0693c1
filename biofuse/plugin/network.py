"""Runs an ONNX model the way a verification wants it run."""

from pathlib import Path
from typing import cast

import numpy as np

from biofuse.errors import PluginError


class Network:
    """The ONNX model at `path`, on one CPU thread, since callers parallelise. Threads may share it.

    `inputs` has each input's name and shape, in which a free dimension is a string or None. `metadata` has
    the properties that its author stored. A file that is no model raises `PluginError`.
    """

    def __init__(self, path: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for a program that imported it before biofuse
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise PluginError(f"{path} cannot be loaded as an ONNX model: {error}") from error
        nodes = self._session.get_inputs()
        self.inputs: dict[str, list[int | str | None]] = {node.name: node.shape for node in nodes}
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        """Give the model's first output for these `inputs`, in their declared order."""
        return cast(np.ndarray, self._session.run(None, dict(zip(self.inputs, inputs, strict=True)))[0])

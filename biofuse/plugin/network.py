"""Runs an ONNX model the way a verification wants it run."""

from pathlib import Path
from typing import Any, cast

from numpy.typing import NDArray

from biofuse.errors import PluginError


class Network:
    """An ONNX model on one CPU thread: inputs are small, and callers parallelise over captures.

    Safe to call from several threads.

    Args:
        path: The model's file.

    Attributes:
        inputs: Each input's name and shape. A free dimension is a string or None.
        metadata: The properties that the model's author stored in it.

    Raises:
        PluginError: The file is no ONNX model.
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
        self.inputs: dict[str, list[int | str | None]] = {
            node.name: node.shape for node in self._session.get_inputs()
        }
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[Any]:
        """Run the model.

        Args:
            inputs: In their declared order.

        Returns:
            The model's first output.
        """
        return cast(NDArray[Any], self._session.run(None, dict(zip(self.inputs, inputs, strict=True)))[0])

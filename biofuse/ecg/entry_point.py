"""Chooses between the encoder and a published method, by the user's options."""

from typing import Any

from biofuse.ecg.modality import Ecg


def ecg_modality(**options: Any) -> Ecg:
    if "method" not in options:
        return Ecg(**options)
    from biofuse.ecg.methods.modality import MethodEcg  # the published methods are slow to import

    return MethodEcg(**options)

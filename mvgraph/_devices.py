"""The device on which an estimator works."""

import torch


def pick_device(device: str | torch.device) -> torch.device:
    """Resolve ``"auto"`` to CUDA where there is one."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if torch.device(device).type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device is {device!r}, but PyTorch finds no CUDA device. Use 'auto'.")
    return torch.device(device)

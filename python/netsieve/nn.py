"""The torch modules that ``Network.to_torch`` may put in a model, beside torch's own."""

from ._formats.torch.modules import Encode, Exp, Sine

__all__ = ["Encode", "Exp", "Sine"]

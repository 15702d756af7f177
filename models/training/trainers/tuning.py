"""What a trainer is told besides its objective."""

from dataclasses import dataclass

from torch import Tensor


@dataclass
class Tuning:
    """Each tensor has one value for each network, and the decay one for each of its weights."""

    decay: Tensor
    adapt_decay: bool  # a trainer that can set the decay from the data then writes it here
    rate: Tensor
    momentum: Tensor
    refining: bool = False  # these networks will be delivered

"""What a trainer is told besides its objective."""

from dataclasses import dataclass

from mlpfit.models.training.arrays import Array


@dataclass
class Tuning:
    """Each array has one value for each network, and the decay one for each of its weights."""

    decay: Array
    adapt_decay: bool  # a trainer that can set the decay from the data then writes it here
    rate: Array
    momentum: Array
    rare: Array  # [network, input]: whether only a few rows set the input
    decay_factor: float = 1  # multiplies the decay that the data suggest
    refining: bool = False  # these networks will be delivered

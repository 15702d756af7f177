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
    rare: Array  # [network, input]: the range of an input that only a few rows set, or else 0
    one_decay: bool = False  # for all inputs but the rare ones, however many there are
    refining: bool = False  # these networks will be delivered

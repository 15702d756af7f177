"""Changing a variable or an attribute for the length of a block."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - earlier.keys():
            os.environ.pop(name, None)
        os.environ.update(earlier)


@contextmanager
def attribute(owner: object, name: str, value: object) -> Iterator[None]:
    """Replace an attribute. It must exist, so that a rename in a library cannot pass unseen."""
    earlier = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, earlier)

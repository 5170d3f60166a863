"""What load_state_dict returns."""

from collections import namedtuple

IncompatibleKeys = namedtuple("IncompatibleKeys", "missing_keys unexpected_keys")

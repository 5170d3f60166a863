"""The parts of the standard library and of NumPy that gradcc's evaluator has in Python."""

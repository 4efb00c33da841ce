"""A stand-in for TensorBoard's writer, as torch has it."""

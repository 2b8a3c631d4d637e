"""Measuring in the field: guided strips, pan checks, and retuning on them."""

"""Signals from the machine: decoders without I/O, then the sources that use them."""

"""Bytes in, values out. Nothing here opens a port or reads a clock."""

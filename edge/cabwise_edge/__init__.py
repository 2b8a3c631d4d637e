"""The cab runtime."""

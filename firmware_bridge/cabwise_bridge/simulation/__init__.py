"""Simulated machines. They have their own equations, and never use a trained model."""

"""The report: one HTML file with no script, which loads nothing and prints on A4."""

from cabwise_trainer.report.page import render

__all__ = ["render"]

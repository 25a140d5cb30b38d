"""Plots of a fitted model, held-out scores, and the HTML report."""

from evoens.report.figures import write_figures
from evoens.report.fronts import plot_front, plot_overlaid_fronts, plot_parallel
from evoens.report.page import write_report

__all__ = ["plot_front", "plot_overlaid_fronts", "plot_parallel", "write_figures", "write_report"]

"""Plots of a fitted model, held-out scores, and the HTML report."""

from evoens.report.figures import write_figures
from evoens.report.fronts import plot_front, plot_overlaid_fronts, plot_parallel
from evoens.report.holdout import evaluate
from evoens.report.members import plot_error_correlation, plot_kappa_error
from evoens.report.page import write_report
from evoens.report.predictions import plot_calibration, plot_fit, plot_residuals
from evoens.report.progress import plot_history, plot_mean_path, plot_operators
from evoens.report.topology import plot_network

__all__ = [
    "evaluate",
    "plot_calibration",
    "plot_error_correlation",
    "plot_fit",
    "plot_front",
    "plot_history",
    "plot_kappa_error",
    "plot_mean_path",
    "plot_network",
    "plot_operators",
    "plot_overlaid_fronts",
    "plot_parallel",
    "plot_residuals",
    "write_figures",
    "write_report",
]

"""Formulas and crosses, proposed from residuals, for members to take up as genes."""

"""Figures are plain dictionaries: building them with plotly.express would cost ten times the time."""

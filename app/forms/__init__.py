"""Widgets that choose a dataset and configure runs."""

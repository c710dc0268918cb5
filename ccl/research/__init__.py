"""Studies, sweeps and comparisons."""

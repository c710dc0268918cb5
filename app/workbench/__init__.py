"""The researcher's pages: the shape lab, robustness, comparisons and the shape study."""

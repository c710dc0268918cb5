"""What leaves CCL Lab: tables, figures, reports, networks and run files."""

"""Questioning a run's saved networks."""

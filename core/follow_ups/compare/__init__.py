"""Conditions against a control, with the replicate as the unit of the test."""

"""Vesicle traffic without tracking, after Bechar and Trubuil. `run.run` is the entry."""

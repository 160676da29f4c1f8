"""The report of a vesicles analysis. Only this package imports matplotlib."""

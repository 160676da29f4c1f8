"""From peaks to presence: how probable a vesicle is at each, summed over every motion through it."""

"""The science: arrays and files in, typed results out."""

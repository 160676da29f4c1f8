"""Overlapping cells, after Solís-Lemus, Stramer, Slabaugh and Reyes-Aldasoro (MIUA 2017)."""

"""The default's nuclei and foreground. Every length is in nucleus radii, so any magnification will do."""

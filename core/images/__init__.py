"""Any supported file as one lazy TZCYX image with its calibration. `opening.open_image` is the door."""

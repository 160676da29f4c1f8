"""Details of a vesicles result, for the viewer."""

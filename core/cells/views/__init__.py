"""Details of a cells result, for the viewer."""

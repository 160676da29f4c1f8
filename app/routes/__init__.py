"""Routes parse, call `worker` and return."""

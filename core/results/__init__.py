"""The result folder: its summary, tables, masks and report."""

"""One reader per format. Each gives the series of a file as stacks, or refuses a damaged one."""

import os
import time

# Bounds a hang. The first job of all also compiles the kernels.
PATIENCE_S = float(os.environ.get("TEST_PATIENCE_S", 150))


def until(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return value

"""Turn what the user gives into one checked `Problem`."""

"""Reports and figures of stored results."""

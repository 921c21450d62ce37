"""The public functions, which `feederfleet` exports."""

"""The feeder's load without vehicles: cleaning, the SA-BP forecast and what-ifs."""

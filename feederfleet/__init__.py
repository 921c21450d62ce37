"""Co-simulation of plug-in vehicles on a distribution feeder."""

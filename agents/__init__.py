"""Vehicles, charging strategies, the aggregator and market settlement."""

"""Models of trips, base load and prices, with their baselines and scores."""

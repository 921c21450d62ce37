"""Scenarios: their schema, the readers of users' files, and studies of many runs."""

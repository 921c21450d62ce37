"""The SimPy run: its clock, the wiring of agents to the grid, and the result."""

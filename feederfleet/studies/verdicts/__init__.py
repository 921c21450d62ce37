"""The answers of compare, capacity and sweep in words. The first sentence is the headline."""

"""When vehicles leave, when they are back, and how much they used."""

"""Networks, batch power flow, limits and headroom."""

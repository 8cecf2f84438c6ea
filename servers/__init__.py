"""One package per server. Imports point one way: audit, then the four axes, then shared."""

"""One adapter per vendor: a pure function from the payload, as received, to readings."""

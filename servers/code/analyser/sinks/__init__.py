"""Which reads are still ahead where they are used: by a trade, by a model, or by whoever receives an output."""

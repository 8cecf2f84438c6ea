"""When, within a bar, a trade is decided and filled."""

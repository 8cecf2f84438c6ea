"""The places where a decision meets the market: products with returns, fills at prices, and engines' orders."""

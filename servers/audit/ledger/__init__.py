"""The ledger of quantitative claims, whose status follows from the evidence."""

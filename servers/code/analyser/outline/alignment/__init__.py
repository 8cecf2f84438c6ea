"""Values that are put on rows from before they were known: slow bars, leads and swings."""

"""The compiled core, and the conversions at its door."""

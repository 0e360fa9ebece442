"""Arrays, tables and their preparation."""

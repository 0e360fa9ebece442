"""Statements of how wrong a model can be, measured on the finished model."""

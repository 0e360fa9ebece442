"""Optimisation problems, which know nothing of classes or files."""

"""Theorems that bound an error rate, as plain functions."""

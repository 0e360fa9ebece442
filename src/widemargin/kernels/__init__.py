"""Kernels as plain values."""

"""Fitted models: plain arrays that can predict."""

"""The scikit-learn front end."""

"""From arrays to models, shared by the estimators and the command line."""

"""The scikit-learn estimators: thin facades over the engine."""

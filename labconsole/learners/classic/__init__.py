"""The baselines that scikit-learn provides, and the adapter for any other of its classifiers."""

"""The baselines that scikit-learn provides."""

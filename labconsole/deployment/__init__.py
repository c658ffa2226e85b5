"""A deployment is a folder that holds a backtest's model, and goes on as the backtest would."""

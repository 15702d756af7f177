"""Tables, splits, networks, trainers, metrics, the saved model and its exports."""

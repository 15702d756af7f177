"""The studies: fit, compare and calibrate. They know nothing of Ray, MLflow or the terminal."""

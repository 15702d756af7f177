"""The objective, the trainers, and the evaluator that turns jobs into trials."""

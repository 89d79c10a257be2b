"""The `transformers` learner."""

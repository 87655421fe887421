"""The loop of a run: poll the robots, the labellers and fine-tuning."""

"""The training loop, on one worker or several."""

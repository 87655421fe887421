"""The robot program: look, push, grasp."""

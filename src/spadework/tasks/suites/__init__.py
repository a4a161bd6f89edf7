"""Manipulation suites: Gymnasium-Robotics, Meta-World and ManiSkill."""

"""What every task and learner builds on."""

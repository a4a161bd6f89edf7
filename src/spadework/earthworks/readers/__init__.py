"""Users' files as the model: job files, drawings and surveys."""

"""Tables that arrive after training, read in the way that the training tables were."""

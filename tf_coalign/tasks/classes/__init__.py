"""Classification and multi-label classification."""

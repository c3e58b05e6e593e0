"""Edge tables to relations."""

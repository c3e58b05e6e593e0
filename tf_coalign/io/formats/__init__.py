"""One reader for each file format, and for data frames, arrays and NetworkX graphs."""

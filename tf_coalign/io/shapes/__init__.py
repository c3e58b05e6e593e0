"""The shapes in which people hold a graph, each turned into node tables and edge tables."""

"""The labelling page and its server, which needs the `page` extra."""

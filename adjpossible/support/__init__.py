"""General-purpose utilities that are independent of the urn model."""

"""All analyses of one source, as text, JSON, a figure, an HTML page or CSV tables."""

"""The JSON API. Its operations call the same actions and queries as the pages."""

"""From a location to a relation: a database's table or query, files, or a DataFrame."""

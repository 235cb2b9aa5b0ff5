"""A score as a band over configurations."""

"""Small networks that learn from the ensemble, and shrink and grow along a lineage."""

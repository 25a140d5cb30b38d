"""From a table's columns to what a member reads."""

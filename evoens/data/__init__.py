"""Reading tables, encoding them for networks, splits and synthetic problems."""

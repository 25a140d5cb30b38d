"""RBF and MLP networks, and their trainer."""

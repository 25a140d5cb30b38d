"""What evolution minimises: candidates, objectives, constraints and diversity measures."""

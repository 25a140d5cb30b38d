"""Decision rules, evolved for the objectives and constraints that read decisions."""

"""The one generation loop, its budget, and where children are trained."""

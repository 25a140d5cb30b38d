"""From members to ensembles: combiners, pruning and the front of ensembles."""

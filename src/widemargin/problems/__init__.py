"""Each formulation as a reduction to one dual programme."""

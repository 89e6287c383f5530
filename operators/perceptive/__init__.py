"""The side branch that measures and predicts which users rate award winners highly and early."""

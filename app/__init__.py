"""Finds the users who keep picking winners before everyone else."""

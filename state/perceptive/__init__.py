"""Ratings, perceptibility and behaviour features, after Liu, Liu, Guo and Han."""

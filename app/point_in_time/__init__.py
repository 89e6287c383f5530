"""Point-in-time features: what the engine knew of users and items before given times."""

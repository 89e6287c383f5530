"""What is known of an item, and of its adopters, when it is forecast."""

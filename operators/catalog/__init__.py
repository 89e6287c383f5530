"""What is known of items besides their links: names, categories, addresses and release dates."""

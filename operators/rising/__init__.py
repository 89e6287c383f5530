"""Rising items: forecasts of which young items are about to take off."""

"""Which rows each fold holds out, and which it trains on."""

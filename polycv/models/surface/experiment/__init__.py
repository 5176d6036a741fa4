"""What a designed experiment asks of its surface: the analysis of variance and the best setting."""

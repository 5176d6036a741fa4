"""The confidence limits of a formula's parameters, and of quantities derived from them."""

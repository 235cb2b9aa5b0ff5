"""The vocabulary: everything that a round is made of, as immutable values."""

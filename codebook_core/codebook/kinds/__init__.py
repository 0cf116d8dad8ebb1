"""The three kinds of codebook, and what they share."""

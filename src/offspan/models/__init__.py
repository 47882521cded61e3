"""Tokenizers, encoders, poolers and heads, and the folder that stores them."""

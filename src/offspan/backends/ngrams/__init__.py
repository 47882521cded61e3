"""Linear models on hashed character n-grams. Using them needs only NumPy."""

"""Find the words that make a code-mixed comment abusive."""

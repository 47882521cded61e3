"""Turning the rows of users' files into comments, with their labels and spans."""

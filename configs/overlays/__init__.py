"""Configs that change where and how long another one runs."""

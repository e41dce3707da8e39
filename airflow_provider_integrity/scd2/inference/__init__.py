"""Guess a conventions file from the tables themselves."""

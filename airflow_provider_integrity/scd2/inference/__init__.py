"""Guess a conventions file from the tables themselves.

`catalog` lists them, `recognising` picks the dimensions, and `guessing` gathers the rest into a `proposal`.
"""

"""Turns a Document of one format into one of the other. What has no counterpart is an error with its line."""

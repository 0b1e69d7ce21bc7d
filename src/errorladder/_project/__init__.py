"""The goal file, history, tags and the seal on test."""

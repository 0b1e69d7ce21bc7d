"""Encoders turn texts, images and clips into embeddings, which are kept by content."""

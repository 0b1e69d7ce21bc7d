"""Results out: terminal, HTML and Markdown, all from the same blocks."""

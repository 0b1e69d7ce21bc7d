"""Each file format's reader, and the typing of the text that they give."""

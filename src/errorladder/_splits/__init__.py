"""Making sets, and auditing sets made elsewhere."""

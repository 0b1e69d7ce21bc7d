"""Making sets, and auditing sets made elsewhere.

`making` and `auditing` are the two jobs. Both use `copies` and the modules beside this one, so that
what the first keeps together is what the second looks for.
"""

"""`python -m errorladder`."""

from errorladder._cli import main

main()

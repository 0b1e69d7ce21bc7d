"""How good the advice is, with every remedy really carried out. See docs/measured/advice.md."""

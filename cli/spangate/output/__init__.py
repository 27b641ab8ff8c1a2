"""How results are shown: in a terminal, as Markdown and for CI."""

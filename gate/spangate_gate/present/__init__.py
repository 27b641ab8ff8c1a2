"""The words and figures that pages, the terminal and reports share."""

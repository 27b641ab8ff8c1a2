"""From differences to a verdict. Pure."""

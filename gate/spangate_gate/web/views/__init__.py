"""What the pages and the JSON show. Only ``lost`` ever returns sealed content."""

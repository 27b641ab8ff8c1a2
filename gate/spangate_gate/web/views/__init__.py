"""What the pages and the JSON show. Only ``lost_pairs`` ever returns sealed content."""

"""What starts from results instead of an image: a comparison, a score, an export."""

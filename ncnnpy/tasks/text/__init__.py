"""Text: finding its lines on a page, reading one line, and the order in which lines are read."""

"""What planners know of a card: its sizes, its LDS banks, and the numbers fitted for it."""

"""The checked index arrays of each format, and the plain forms that algorithms work on."""

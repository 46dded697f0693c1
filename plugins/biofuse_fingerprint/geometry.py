"""The frame all steps share: pixels at 500 dpi, x right, y down, angles in radians from x towards y."""

DPI = 500
#: Ridge flow is kept for squares of this many pixels.
CELL = 8
#: The columns of an array of minutiae. A minutia points to the side that has one ridge more,
#: and its quality, from 0 to 1, is about the chance that another capture shows it too.
X, Y, DIRECTION, QUALITY = range(4)
#: The channels of a field, which has a row and column for each cell: twice the orientation as a unit vector,
#: the period (0 if unknown), and how far minutiae there, or their absence, can be trusted.
COS, SIN, PERIOD, TRUST = range(4)

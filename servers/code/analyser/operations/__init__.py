"""What the basic operations on dated data do to time, whichever library spells them."""

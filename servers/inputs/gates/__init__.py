"""Were the trades that a gate blocked any worse than a random pick?"""

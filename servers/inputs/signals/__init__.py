"""Do prices move after a signal fires, more than chance and drift explain?"""

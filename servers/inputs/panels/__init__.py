"""Does a signal rank many assets in the order of their later returns?"""

"""Is the best of many variants more than the luck of having tried them all?"""

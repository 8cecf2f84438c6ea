"""Does the decision follow its inputs?"""

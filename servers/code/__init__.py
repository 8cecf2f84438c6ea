"""Does the code read the future?"""

"""The half of the probe that runs in the user's interpreter: Python 3.9 or later, without holdwater.

It imports only the standard library, and uses numpy, pandas and the rest only once the script has loaded them.
It records and never judges. Everything that it sends back is made of plain built-in types.
"""

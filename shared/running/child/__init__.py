"""The half of the runner that lives in the user's interpreter: Python 3.9 or later, without holdwater.

It imports only the standard library and `shared/source`, and uses numpy, pandas and the rest only once the script has
loaded them. It records and never judges. All that crosses between the two halves is declared in `jobs` and `record`.
"""

"""Is a return series more than luck, costs and market exposure?"""

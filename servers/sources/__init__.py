"""Do the risk sources answer the same question?"""

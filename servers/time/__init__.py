"""How much independent, unseen evidence is there?"""

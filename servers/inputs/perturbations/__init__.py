"""Does an agent's decision change when the facts do, and hold when only the surface does?"""

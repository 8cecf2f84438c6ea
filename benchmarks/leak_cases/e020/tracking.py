def tracker(alpha, beta):
    level = speed = None
    def step(x):
        nonlocal level, speed
        if level is None:
            level, speed = x, 0.0
        miss = x - (level + speed)
        level += speed + alpha * miss
        speed += beta * miss
        return speed
    return step

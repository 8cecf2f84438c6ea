def renko(closes, brick):
    anchor, colour = closes[0], 0
    for price in closes:
        while price >= anchor + brick:
            anchor, colour = anchor + brick, 1
        while price <= anchor - brick:
            anchor, colour = anchor - brick, -1
        yield colour
